import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING

_LONGEST = 4096


class CumulativeSum(NodeRule):
    code = "OP31"
    title = "CumSum"
    problem = "TensorRT has CumSum only from 8.0."
    remedy = "A triangular matrix adds the values up."
    operators = ("CumSum",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, axis = node.inputs[0], int(e.require(node.inputs[1]).item())
        if (length := e.length(x, axis)) > _LONGEST:
            raise Declined(f"it sums over more than {_LONGEST} values")
        matrix = np.tri(length, k=-node.attrs.get("exclusive", 0))
        summed = e.MatMul(
            e.move_axis(e.cast(x, np.float32), axis, -1), matrix if node.attrs.get("reverse") else matrix.T
        )
        return e.cast(e.move_axis(summed, -1, axis), e.dtype(x))
