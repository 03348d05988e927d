import math

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.parts.windows import windows
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class Col2Im(NodeRule):
    code = "OP14"
    title = "Col2Im"
    problem = "TensorRT has no Col2Im, which PyTorch writes for Fold."
    remedy = "A transposed convolution with one-hot kernels adds the patches up."
    operators = ("Col2Im",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x = node.inputs[0]
        image, kernel = (e.require(tensor).tolist() for tensor in node.inputs[1:])
        axes, taps = windows(node, image, kernel), math.prod(kernel)
        spans = [(w.kernel - 1) * w.dilation + 1 for w in axes]
        one_hot = np.zeros((taps, 1, *spans), e.dtype(x))
        spread = (slice(None), slice(None), *(slice(None, None, w.dilation) for w in axes))
        one_hot[spread] = np.eye(taps).reshape(taps, 1, *kernel)
        patches = e.reshape(x, [-1, taps, *(w.count for w in axes)])
        summed = e.ConvTranspose(patches, one_hot, strides=[w.stride for w in axes], kernel_shape=spans)
        if any(short := [max(w.before + w.size - w.reach, 0) for w in axes]):
            summed = e.Pad(summed, pads=[0] * (4 + len(axes)) + short)
        inner = e.Slice(
            summed,
            starts=[w.before for w in axes],
            ends=[w.before + w.size for w in axes],
            axes=list(range(2, 2 + len(axes))),
        )
        return e.reshape(inner, [-1, e.length(x, 1) // taps, *image])
