from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import NeedsOpset
from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import Targets


class RoiAlignDefaults(NodeRule):
    code = "OP33"
    title = "RoiAlign with its defaults"
    problem = "TensorRT 8 assumes another sampling ratio and coordinate mode than ONNX does where the node states none."
    remedy = "ONNX's defaults are written out."
    operators = ("RoiAlign",)
    mishandled_by = Targets("8.5 and 8.6", lambda target, name: target.before("10") and not target.lacks(name))

    def matches(self, node: Node, e: Edit) -> bool:
        return "sampling_ratio" not in node.attrs or e.document.opset < 16

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        if e.document.opset < 16:
            raise NeedsOpset(16)
        return e.RoiAlign(*node.inputs, **{"sampling_ratio": 0, **node.attrs})
