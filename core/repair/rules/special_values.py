import functools

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class SpecialValues(NodeRule):
    code = "OP05"
    title = "IsInf and IsNaN"
    problem = "TensorRT has IsNaN only from 8.2, and IsInf from 8.6."
    remedy = "They become comparisons."
    operators = ("IsInf", "IsNaN")
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x = node.inputs[0]
        if node.op == "IsNaN":
            return e.Not(e.Or(e.Greater(x, 0), e.Less(x, 1)))
        signs = [sign for sign, key in ((1, "detect_positive"), (-1, "detect_negative")) if node.attrs.get(key, 1)]
        # Only an infinity is still too large after it has been halved.
        tests = [e.Greater(e.Mul(x, sign / 2), np.finfo(e.dtype(x)).max * 0.75) for sign in signs]
        return functools.reduce(e.Or, tests) if tests else e.Less(x, x)
