import numpy as np
from onnx_graphsurgeon import Constant, Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import producer
from core.repair.rule import NodeRule
from core.repair.targets import before


class FloatRange(NodeRule):
    code = "OP09"
    title = "Range of floats"
    problem = "Before 8.5, a Range whose ends are computed has to be of integers."
    remedy = "It counts in integers, which are then scaled and shifted."
    signatures = ("range operator with dynamic inputs", "only supports INT32 … range")
    operators = ("Range",)
    rejected_by = before("8.5")

    def matches(self, node: Node, e: Edit) -> bool:
        return e.dtype(node.inputs[0]).kind == "f" and not all(isinstance(tensor, Constant) for tensor in node.inputs)

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        start, limit, step = node.inputs
        cast = producer(limit)
        # These versions cannot compute a shape through floats, so the count has to come from the integer itself.
        if (
            cast
            and cast.op == "Cast"
            and e.dtype(cast.inputs[0]).kind == "i"
            and e.number(step) == 1
            and e.number(start) == 0
        ):
            count = e.cast(cast.inputs[0], np.int64)
        else:
            count = e.tensor(e.require(e.cast(e.Ceil(e.Div(e.Sub(limit, start), step)), np.int64)))
        return e.Add(e.Mul(e.cast(e.Range(0, count, 1), e.dtype(start)), step), start)
