from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.graph.sizes import bounds
from core.repair.rule import NodeRule
from core.repair.targets import EVERY

LARGEST_K = 3840
_MOST_PASSES = 32


class LargeTopK(NodeRule):
    code = "OP24"
    title = "TopK above 3840"
    problem = "TensorRT sorts out at most 3840 values at a time."
    remedy = "Several TopK nodes run in turn, each with the earlier winners masked out."
    signatures = ("K exceeds the maximum value allowed", "Failed to add TopK layer")
    operators = ("TopK",)
    mishandled_by = EVERY

    def matches(self, node: Node, e: Edit) -> bool:
        k = node.attrs["k"] if "k" in node.attrs else e.number(node.inputs[1])
        return k is not None and bounds(k)[0] > LARGEST_K

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        x, k, axis = node.inputs[0], e.parameter(node, "k"), node.attrs.get("axis", -1)
        if k > LARGEST_K * _MOST_PASSES:
            raise Declined(f"K is over {LARGEST_K * _MOST_PASSES:,}")
        # Infinities are clipped, or they could not be told from what has been masked.
        limit = np.finfo(np.float32).max
        keys = e.cast(x, np.float32) if node.attrs.get("largest", 1) else e.Neg(e.cast(x, np.float32))
        keys, found = e.Max(keys, -limit), []
        for done in range(0, k, LARGEST_K):
            values, indices = e.TopK(keys, k=min(LARGEST_K, k - done), axis=axis, outputs=2)
            found.append(indices)
            keys = e.ScatterElements(keys, indices, e.Expand(np.float32(-np.inf), e.vector(e.dims(values))), axis=axis)
        order = e.Concat(*found, axis=axis)
        return [e.GatherElements(x, order, axis=axis), order]
