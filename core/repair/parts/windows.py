"""The geometry of sliding windows."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import END, Edit


@dataclass(frozen=True)
class Window:
    """One spatial axis of a pooling or convolution."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int  # positions of the window

    @property
    def reach(self) -> int:
        """How much of the padded input the windows cover."""
        return (self.count - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    def positions(self, tap: int) -> np.ndarray:
        """Where one tap of the kernel falls in the unpadded input, for each window."""
        return np.arange(self.count) * self.stride + tap * self.dilation - self.before


def windows(node: Node, sizes: Sequence[int], kernel: Sequence[int]) -> list[Window]:
    rank, found = len(sizes), []
    strides, dilations = (node.attrs.get(key) or [1] * rank for key in ("strides", "dilations"))
    pads, automatic = node.attrs.get("pads") or [0] * 2 * rank, node.attrs.get("auto_pad", "NOTSET")
    for axis, (size, taps, stride, dilation) in enumerate(zip(sizes, kernel, strides, dilations, strict=True)):
        span, first, last = (taps - 1) * dilation + 1, pads[axis], pads[axis + rank]
        if automatic.startswith("SAME"):
            total = max((math.ceil(size / stride) - 1) * stride + span - size, 0)
            first = total // 2 if automatic == "SAME_UPPER" else total - total // 2
            last = total - first
        count = (size + first + last - span + (stride - 1) * node.attrs.get("ceil_mode", 0)) // stride + 1
        if node.attrs.get("ceil_mode") and (count - 1) * stride >= size + first:
            count -= 1  # a window may not start in the padding
        found.append(Window(size, taps, stride, dilation, first, last, count))
    return found


def taps(e: Edit, x: Tensor, axes: Sequence[Window], fill: float) -> Iterator[tuple[tuple[int, ...], Tensor]]:
    """For each tap of the kernel, what it sees in every window."""
    pads = [0, 0, *(w.before for w in axes), 0, 0, *(max(w.reach - w.before - w.size, 0) for w in axes)]
    padded = e.Pad(x, pads=pads, value=fill) if any(pads) else x
    for tap in itertools.product(*(range(w.kernel) for w in axes)):
        spans = [w.positions(index) + w.before for w, index in zip(axes, tap, strict=True)]
        starts, ends = [int(span[0]) for span in spans], [int(span[-1]) + 1 for span in spans]
        yield (
            tap,
            e.Slice(
                padded, starts=starts, ends=ends, axes=list(range(2, 2 + len(axes))), steps=[w.stride for w in axes]
            ),
        )


def lowest(dtype: np.dtype) -> float:
    """Below any real value, yet finite, and within int32 for TensorRT versions that narrow to it."""
    return float(np.finfo(dtype).min) if dtype.kind == "f" else max(int(np.iinfo(dtype).min), -END)
