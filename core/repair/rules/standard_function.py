from collections.abc import Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import operator
from core.repair.parts.functions import expand, has_body
from core.repair.rule import NodeRule
from core.repair.targets import LACKING, Targets, all_targets


class StandardFunction(NodeRule):
    code = "OP01"
    title = "An operator newer than this TensorRT"
    problem = (
        "This TensorRT lacks a standard operator such as Gelu, Mish, HardSwish, GroupNormalization, "
        "RMSNormalization, Attention or AffineGrid, and asks for a plugin."
    )
    remedy = "It is replaced by the basic operators that the ONNX standard defines it with."
    also_covers = (
        "AffineGrid",
        "Attention",
        "Celu",
        "Gelu",
        "HardSwish",
        "Mish",
        "RMSNormalization",
        "Shrink",
        "Swish",
    )
    priority = -1
    rejected_by = LACKING
    # Its own Attention builds only for the types and sizes that have a fused kernel.
    mishandled_by = Targets("every version for Attention", lambda target, name: name == "Attention")

    def matches(self, node: Node, e: Edit) -> bool:
        is_basic = node.op == "Range" or not all_targets()["6.0"].lacks(node.op)
        return not is_basic and has_body(operator(node), e.document.opset)

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor | None]:
        wanted = [bool(output.name) for output in node.outputs]
        return expand(e, node.op, e.document.opset, node.inputs, node.attrs, wanted)
