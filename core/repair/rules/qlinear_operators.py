from typing import Any

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional
from core.repair.parts.quantisation import along, dequantise, levels, quantise
from core.repair.rule import NodeRule
from core.repair.targets import EVERY

_PLAIN = ("Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid", "Softmax")


class QLinearOperators(NodeRule):
    code = "QU02"
    title = "QLinear operators"
    problem = "The model was quantised in the operator style, which was made for CPU runtimes."
    remedy = "Each runs in floats, between the same rounding steps. That keeps the values but not the speed of INT8."
    operators = (
        "QLinearConv",
        "QLinearMatMul",
        "com.microsoft.QGemm",
        *(f"com.microsoft.QLinear{name}" for name in _PLAIN),
    )
    mishandled_by = EVERY

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        inputs, attributes = [optional(node, slot) for slot in range(max(len(node.inputs), 9))], dict(node.attrs)
        if attributes.pop("channels_last", 0):
            raise Declined("its channels come last")
        name = node.op.removeprefix("QLinear").removeprefix("Q")
        if name in ("Conv", "MatMul", "Gemm"):
            real, scale, zero = _product(e, name, inputs, attributes)
        else:
            count = {"Add": 2, "Mul": 2, "Concat": (len(node.inputs) - 2) // 3}.get(name, 1)
            first = 2 if name == "Concat" else 0
            operands = [dequantise(e, *inputs[start : start + 3]) for start in range(first, first + 3 * count, 3)]
            scale, zero = inputs[:2] if name == "Concat" else inputs[3 * count : 3 * count + 2]
            attributes.pop("opset", None)
            real = e.op(name, *operands, **attributes)
        return quantise(e, real, scale, zero, e.dtype(zero or node.inputs[0])) if scale else real


def _product(e: Edit, name: str, inputs: list[Any], attributes: dict[str, Any]) -> tuple[Tensor, Any, Any]:
    """The real result, and the scale and zero point of the output. The sum itself is of whole numbers, and so exact."""
    x, x_scale, x_zero, w, w_scale, w_zero = inputs[:6]
    bias, scale, zero = inputs[6:9] if name == "Gemm" else (inputs[8], *inputs[6:8])
    weights = levels(e, w, w_zero, 0 if name == "Conv" or attributes.get("transB") else -1)
    alpha = attributes.pop("alpha", 1.0)
    summed = e.op(name, levels(e, x, x_zero), weights, *([e.cast(bias, np.float32)] if bias else []), **attributes)
    step = e.Mul(e.Mul(e.cast(x_scale, np.float32), e.cast(w_scale, np.float32)), alpha)
    return e.Mul(summed, along(e, step, summed, 1 if name == "Conv" else -1)), scale, zero
