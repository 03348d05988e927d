import math

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional
from core.repair.parts.sampling import sample
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class DeformConv(NodeRule):
    code = "OP13"
    title = "DeformConv"
    problem = "This TensorRT has no deformable convolution."
    remedy = "Each tap of the kernel is sampled at its offset, and a 1x1 convolution combines them."
    operators = ("DeformConv",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, weights, offsets = node.inputs[:3]
        filters, _, *kernel = e.fixed(weights)
        _, channels, *sizes = e.dims(x)
        counts, rank, groups = e.dims(offsets)[2:], len(kernel), node.attrs.get("offset_group", 1)
        taps, per_group = math.prod(kernel), e.length(x, 1) // groups
        shifts = e.reshape(offsets, [-1, taps, rank, *counts])
        coordinates = []
        for axis, tap in enumerate(np.indices(kernel).reshape(rank, -1)):
            stride, dilation, pad = (
                node.attrs.get(key, [default] * rank)[axis]
                for key, default in (("strides", 1), ("dilations", 1), ("pads", 0))
            )
            start = e.Mul(e.arange(counts[axis], 1 + axis, 1 + rank), stride)
            regular = e.cast(e.Add(start, (tap * dilation - pad).reshape(-1, *[1] * rank)), e.dtype(x))
            coordinates.append(e.reshape(e.Add(e.squeeze(e.pick(shifts, 2, axis), 2), regular), [0, -1]))
        values = e.transpose(sample(e, e.reshape(x, [-1, per_group, *sizes]), coordinates), [0, 2, 1])
        if mask := optional(node, 4):
            values = e.Mul(values, e.reshape(mask, [-1, 1, e.product([taps, *counts])]))
        columns = e.reshape(values, [-1, channels * taps, *counts])
        pointwise = e.reshape(weights, [filters, -1, *[1] * rank])
        return e.Conv(columns, pointwise, *filter(None, [optional(node, 3)]), group=node.attrs.get("group", 1))
