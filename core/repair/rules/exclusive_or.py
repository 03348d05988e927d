from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class ExclusiveOr(NodeRule):
    code = "OP08"
    title = "Xor"
    problem = "TensorRT has Xor only from 8.4."
    remedy = "It is built from And, Or and Not."
    operators = ("Xor",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        return e.And(e.Or(*node.inputs), e.Not(e.And(*node.inputs)))
