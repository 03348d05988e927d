from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class Sign(NodeRule):
    code = "OP07"
    title = "Sign"
    problem = "TensorRT has Sign only from 8.2."
    remedy = "It becomes two comparisons."
    operators = ("Sign",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x = node.inputs[0]
        return e.Where(e.Greater(x, 0), e.tensor(1, e.dtype(x)), e.Where(e.Less(x, 0), -1, x))
