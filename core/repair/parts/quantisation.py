"""Quantisation carried out in floating point, with the same rounding."""

import numpy as np
from onnx_graphsurgeon import Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit


def along(e: Edit, parameter: Tensor, x: Tensor, axis: int, block: int = 0) -> Tensor:
    """A scale or zero point, shaped to broadcast over `x`."""
    if e.document.facts[parameter].count == 1:
        return e.squeeze(parameter, *range(e.rank(parameter)))
    if block:
        return e.Gather(parameter, np.arange(e.length(x, axis)) // block, axis=axis)
    return e.unsqueeze(parameter, *range(1, e.rank(x) - axis % e.rank(x)))


def levels(e: Edit, q: Tensor, zero: Tensor | None, axis: int = 1, block: int = 0) -> Tensor:
    """The integers less their zero point, as floats."""
    values = e.cast(q, np.float32)
    if zero is None or ((known := e.value(zero)) is not None and not known.astype(np.float32).any()):
        return values
    return e.Sub(values, along(e, e.cast(zero, np.float32), q, axis, block))


def dequantise(e: Edit, q: Tensor, scale: Tensor, zero: Tensor | None, axis: int = 1, block: int = 0) -> Tensor:
    real = e.Mul(levels(e, q, zero, axis, block), along(e, e.cast(scale, np.float32), q, axis, block))
    return e.cast(real, e.dtype(scale))


def quantise(
    e: Edit, x: Tensor, scale: Tensor, zero: Tensor | None, dtype: np.dtype, axis: int = 1, block: int = 0
) -> Tensor:
    if dtype.kind not in "iu":
        raise Declined(f"it quantises to {dtype}")
    steps = e.Round(e.Div(e.cast(x, np.float32), along(e, e.cast(scale, np.float32), x, axis, block)))
    shifted = e.Add(steps, along(e, e.cast(zero, np.float32), x, axis, block)) if zero else steps
    return e.cast(e.Clip(shifted, min=np.iinfo(dtype).min, max=np.iinfo(dtype).max), dtype, exact=True)
