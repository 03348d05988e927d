from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class Remainder(NodeRule):
    code = "OP04"
    title = "Mod"
    problem = "TensorRT has Mod only from 8.5."
    remedy = "The remainder is worked out from a division."
    operators = ("Mod",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        a, b = node.inputs
        quotient = e.Div(a, b)
        if e.dtype(a).kind == "f":
            quotient = e.Add(e.Floor(e.Relu(quotient)), e.Ceil(e.Min(quotient, 0)))
        rest = e.Sub(a, e.Mul(b, quotient))
        if node.attrs.get("fmod") or e.dtype(a).kind == "u":
            return rest
        has_other_sign = e.Where(e.Less(b, 0), e.Neg(rest), rest)
        return e.Where(e.Less(has_other_sign, 0), e.Add(rest, b), rest)
