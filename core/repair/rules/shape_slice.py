from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.opsets import sliced_shape
from core.repair.rule import NodeRule
from core.repair.targets import before


class ShapeSlice(NodeRule):
    code = "OP28"
    title = "Shape with a start or end"
    problem = "TensorRT 8 ignores them, and returns the whole shape."
    remedy = "The whole shape is sliced."
    operators = ("Shape",)
    mishandled_by = before("10")

    def matches(self, node: Node, e: Edit) -> bool:
        return bool(node.attrs.get("start") or "end" in node.attrs)

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        return sliced_shape(node, e)
