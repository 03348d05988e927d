from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class Rounding(NodeRule):
    code = "OP06"
    title = "Round"
    problem = "TensorRT has Round only from 8.2."
    remedy = "It is built from Floor and Ceil, with halves still going to the even number."
    operators = ("Round",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x = node.inputs[0]
        even = e.Mul(e.Floor(e.Add(e.Mul(x, 0.5), 0.5)), 2)  # the nearest even number
        rest = e.Sub(x, even)
        return e.Add(even, e.Sub(e.Ceil(e.Relu(e.Sub(rest, 0.5))), e.Ceil(e.Relu(e.Sub(-0.5, rest)))))
