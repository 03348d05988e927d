import math
from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.parts.windows import lowest, taps, windows
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class MaxPool(NodeRule):
    code = "OP17"
    title = "MaxPool with indices or dilation"
    problem = "TensorRT's MaxPool neither says where each maximum was nor dilates its window."
    remedy = "The taps of the window are sliced out and compared. As in ONNX Runtime, the first of equal values wins."
    signatures = ("indices output in MaxPool", "outputs for MaxPool")
    operators = ("MaxPool",)
    mishandled_by = EVERY

    def matches(self, node: Node, e: Edit) -> bool:
        return len(node.outputs) > 1 or max(node.attrs.get("dilations", [1])) > 1

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        x = node.inputs[0]
        wants_indices = len(node.outputs) > 1 and e.document.is_used(node.outputs[1])
        if not wants_indices and max(node.attrs.get("dilations", [1])) == 1:
            return [e.MaxPool(x, **node.attrs)]
        sizes = e.fixed(x, slice(2, None))
        axes = windows(node, sizes, node.attrs["kernel_shape"])
        best = index = None
        for tap, values in taps(e, x, axes, lowest(e.dtype(x))):
            grid = np.ix_(*(w.positions(place) for w, place in zip(axes, tap, strict=True)))
            flat = np.ravel_multi_index(grid, sizes, "clip", "F" if node.attrs.get("storage_order") else "C")
            index = flat if best is None else e.Where(e.Greater(values, best), flat, index)
            best = values if best is None else e.Max(best, values)
        assert best is not None
        if not wants_indices:
            return [best]
        batch, channels = e.dims(x)[:2]
        plane = e.Add(e.Mul(e.arange(batch, 0, e.rank(x)), channels), e.arange(channels, 1, e.rank(x)))
        return [best, e.Add(e.Mul(plane, math.prod(sizes)), index)]
