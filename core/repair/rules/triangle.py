from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional
from core.repair.rule import NodeRule
from core.repair.targets import LACKING, before


class Triangle(NodeRule):
    code = "OP27"
    title = "Trilu"
    problem = (
        "TensorRT has Trilu only from 8.5, which takes at most three dimensions and keeps the wrong half by default."
    )
    remedy = "A mask made from the row and column numbers selects the triangle."
    operators = ("Trilu",)
    rejected_by = LACKING
    mishandled_by = before("10")

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x = node.inputs[0]
        diagonal = e.Sub(e.arange(e.dim(x, -1), 1, 2), e.arange(e.dim(x, -2), 0, 2))
        is_dropped = (e.Less if node.attrs.get("upper", 1) else e.Greater)(diagonal, optional(node, 1) or 0)
        return e.Where(is_dropped, 0, x)
