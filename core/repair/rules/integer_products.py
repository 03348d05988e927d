from typing import Any

import numpy as np
import onnx
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional, rewire
from core.repair.parts.functions import expand
from core.repair.parts.quantisation import levels
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class IntegerProducts(NodeRule):
    code = "QU03"
    title = "Dynamically quantised operators"
    problem = (
        "The model multiplies 8-bit integers whose scale it works out as it runs, which was made for CPU runtimes."
    )
    remedy = "The same integers are multiplied as floats. For speed, convert the model from before it was quantised."
    also_covers = ("DynamicQuantizeLinear",)
    operators = (
        "ConvInteger",
        "MatMulInteger",
        "com.microsoft.DynamicQuantizeMatMul",
        "com.microsoft.MatMulIntegerToFloat",
    )
    mishandled_by = EVERY

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        inputs: list[Any] = [optional(node, slot) for slot in range(7)]
        if node.op == "DynamicQuantizeMatMul":
            x, x_scale, x_zero = expand(e, "DynamicQuantizeLinear", 11, inputs[:1], {}, [True] * 3)
            inputs = [x, inputs[1], x_scale, inputs[2], x_zero, *inputs[3:5]]
        x, w = inputs[:2]
        x_zero, w_zero = inputs[4:6] if node.domain else inputs[2:4]
        if node.op == "ConvInteger":
            summed = e.Conv(levels(e, x, x_zero), levels(e, w, w_zero, 0), **node.attrs)
        else:
            summed = e.MatMul(levels(e, x, x_zero, -2), levels(e, w, w_zero, -1))
        if not node.domain:
            for reader in list(node.outputs[0].outputs):  # the sum goes straight back to float, so it need never leave
                if reader.op == "Cast" and reader.attrs["to"] == onnx.TensorProto.FLOAT:
                    rewire(node.outputs[0], summed, [reader])
            return e.cast(summed, np.int32, exact=True)
        return e.total([e.Mul(summed, e.Mul(inputs[2], inputs[3])), inputs[6]])
