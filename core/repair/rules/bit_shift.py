import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class BitShift(NodeRule):
    code = "OP21"
    title = "BitShift"
    problem = "TensorRT has no BitShift."
    remedy = "It multiplies or divides by a power of two, exactly for results below 2³¹."
    operators = ("BitShift",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        if e.dtype(node.inputs[0]).kind != "u":
            raise Declined("its integers are signed")
        x, amount = (e.cast(tensor, np.int64) for tensor in node.inputs)
        factor = e.Gather(2 ** np.arange(31), e.minimum(amount, 30))
        return e.cast((e.Mul if node.attrs["direction"] == "LEFT" else e.Div)(x, factor), e.dtype(node.inputs[0]))
