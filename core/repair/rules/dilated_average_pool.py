import functools

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.parts.windows import taps, windows
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class DilatedAveragePool(NodeRule):
    code = "OP18"
    title = "AveragePool with dilation"
    problem = "TensorRT's AveragePool does not dilate its window."
    remedy = "The taps of the window are sliced out and averaged."
    operators = ("AveragePool",)
    mishandled_by = EVERY

    def matches(self, node: Node, e: Edit) -> bool:
        return max(node.attrs.get("dilations", [1])) > 1

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, counts = node.inputs[0], []
        axes = windows(node, e.fixed(x, slice(2, None)), node.attrs["kernel_shape"])
        for w in axes:
            low, high = (-w.before, w.size + w.after) if node.attrs.get("count_include_pad") else (0, w.size)
            counts.append(sum((low <= w.positions(tap)) & (w.positions(tap) < high) for tap in range(w.kernel)))
        return e.Div(
            e.total([values for _, values in taps(e, x, axes, 0)]), functools.reduce(np.multiply.outer, counts)
        )
