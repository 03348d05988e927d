import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class Bitwise(NodeRule):
    code = "OP22"
    title = "Bitwise operators"
    problem = "TensorRT has no bitwise And, Or, Xor or Not."
    remedy = (
        "The bits are separated by arithmetic. One operand has to be a small constant, or both at most 16 bits wide."
    )
    operators = ("BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor")
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        dtype, operands = e.dtype(node.inputs[0]), [e.cast(tensor, np.int64) for tensor in node.inputs]
        if node.op == "BitwiseNot":
            return e.cast(e.Sub(-1, operands[0]), dtype)
        widths = [
            int(mask.max()).bit_length() for mask in map(e.value, operands) if mask is not None and mask.min() >= 0
        ]
        width = min([*widths, 8 * dtype.itemsize])
        if width > 30:
            raise Declined("both operands may be wider than 30 bits")
        powers = 2 ** np.arange(max(width, 1))
        first, second = (e.Mod(e.Div(e.unsqueeze(e.Mod(x, 2 * powers[-1]), -1), powers), 2) for x in operands)
        both = e.Mul(e.Mul(first, second), powers)
        common = e.ReduceSum(both, axes=[e.rank(both) - 1], keepdims=0)
        if node.op != "BitwiseAnd":
            common = e.Sub(e.Add(*operands), e.Mul(common, 2 if node.op == "BitwiseXor" else 1))
        return e.cast(common, dtype)
