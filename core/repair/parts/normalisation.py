"""Normalisation in basic operators."""

from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Tensor

from core.repair.graph.edit import Edit


def standardise(
    e: Edit, x: Tensor, axes: Sequence[int], epsilon: float, centre: bool = True
) -> tuple[Tensor, Tensor | None, Tensor]:
    """The result, the mean, and the standard deviation.

    The standard's body takes the variance as E[x²] - E[x]², which loses every digit when the mean is large. This is
    also the form that TensorRT recognises and fuses.
    """
    dtype, x = e.dtype(x), e.cast(x, np.float32)
    mean = e.ReduceMean(x, axes=list(axes)) if centre else None
    centred = e.Sub(x, mean) if mean else x
    deviation = e.Sqrt(e.Add(e.ReduceMean(e.Pow(centred, 2), axes=list(axes)), epsilon))
    return e.cast(e.Div(centred, deviation), dtype), mean, deviation


def trailing_axes(e: Edit, x: Tensor, first: int) -> list[int]:
    if first < 0 and e.document.opset >= 11:
        return list(range(first, 0))
    return list(range(first % e.rank(x), e.rank(x)))


def layer_norm(e: Edit, x: Tensor, scale: Tensor, bias: Tensor | None, epsilon: float) -> Tensor:
    """Over the last axis."""
    if not e.target.lacks("LayerNormalization") and e.document.opset >= 17:
        return e.LayerNormalization(x, scale, *filter(None, [bias]), epsilon=epsilon)
    return e.total([e.Mul(standardise(e, x, trailing_axes(e, x, -1), epsilon)[0], scale), bias])
