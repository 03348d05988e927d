"""Compares one output with what the original model gave."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from core.model.tensors import format_dims

_SMALLEST_SCALE = 1e-4  # below this, float32 rounding in the layers before can be all there is
_SMALLEST_SLICE = 4
_WIDEST = 0.1  # no model's own noise excuses a typical error above this


@dataclass(frozen=True)
class Limits:
    """Errors are fractions of the size of the values around them; see `local_scale`."""

    worst: float
    typical: float  # root mean square
    mismatched: float  # the share of an integer output that may differ


FP32_LIMITS = Limits(worst=0.002, typical=0.0003, mismatched=0.001)
FP16_LIMITS = Limits(worst=0.05, typical=0.01, mismatched=0.01)
# A value that falls on a rounding tie moves by a whole step, in any runtime.
QUANTISED_LIMITS = Limits(worst=0.1, typical=0.02, mismatched=0.02)


@dataclass(frozen=True)
class Difference:
    detail: str
    error: float | None = None  # None when the two cannot be compared at all
    limit: float | None = None

    @property
    def severity(self) -> float:
        """Above 1 means wrong."""
        return math.inf if self.error is None or self.limit is None else self.error / self.limit


def compare(expected: np.ndarray, actual: np.ndarray, limits: Limits) -> Difference:
    if actual.shape != expected.shape:
        return Difference(f"has the shape {format_dims(actual.shape)} instead of {format_dims(expected.shape)}")
    if expected.size == 0:
        return Difference("empty, as in the model", 0, limits.worst)
    if expected.dtype.kind != "f":
        wrong = int(np.count_nonzero(actual != expected))
        detail = f"{wrong:,} of {expected.size:,} values differ" if wrong else "identical"
        return Difference(detail, wrong / expected.size, limits.mismatched)
    return _compare_floats(expected.astype(np.float32), actual.astype(np.float32), limits)


def local_scale(values: np.ndarray) -> np.ndarray:
    """For each value, the peak of the quietest row, column or channel that it lies in.

    That stops pixel coordinates from hiding errors in the scores beside them. A quiet channel is not held to a finer
    scale than 1, or than the whole tensor if that is smaller.
    """
    sizes = np.abs(values)
    peak = float(sizes.max())
    scale = np.full((1,) * values.ndim, peak, np.float32)
    for axis, length in enumerate(values.shape):
        if length > 1 and peak > 1 and values.size // length >= _SMALLEST_SLICE:
            others = tuple(other for other in range(values.ndim) if other != axis)
            scale = np.minimum(scale, sizes.max(axis=others, keepdims=True))
    return np.maximum(scale, max(min(peak, 1.0), _SMALLEST_SCALE))


def _compare_floats(expected: np.ndarray, actual: np.ndarray, limits: Limits) -> Difference:
    finite = np.isfinite(expected)
    if broken := int(np.count_nonzero(finite & ~np.isfinite(actual))):
        kind = "NaN" if np.isnan(actual[finite]).any() else "infinity"
        return Difference(f"has {kind} in {broken:,} of {expected.size:,} values")
    if not finite.all():
        if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
            return Difference("differs where the model gives NaN or infinity")
        expected, actual = np.where(finite, expected, 0), np.where(finite, actual, 0)
    if expected.any() and not actual.any() and np.abs(expected).max() > _SMALLEST_SCALE * limits.typical:
        return Difference("is all zeros")
    worst, typical = _errors(expected, actual)
    if typical / limits.typical > max(worst / limits.worst, 1):
        return Difference(
            f"typical error {percent(typical)} (limit {percent(limits.typical)})", typical, limits.typical
        )
    return Difference(f"largest error {percent(worst)} (limit {percent(limits.worst)})", worst, limits.worst)


def _errors(expected: np.ndarray, actual: np.ndarray) -> tuple[float, float]:
    with np.errstate(over="ignore"):
        errors = np.minimum(np.abs(actual - expected) / local_scale(expected), 1e6)
    return float(errors.max()), float(np.sqrt(np.mean(np.square(errors))))


def widened(limits: Limits, expected: np.ndarray, also_right: np.ndarray) -> Limits:
    """Limits that leave room for twice the difference between two right answers."""
    if expected.shape != also_right.shape or not expected.size or not np.isfinite([expected, also_right]).all():
        return limits
    if expected.dtype.kind != "f":
        share = min(2 * float(np.mean(expected != also_right)), _WIDEST)
        return dataclasses.replace(limits, mismatched=max(limits.mismatched, share))
    worst, typical = _errors(expected.astype(np.float32), also_right.astype(np.float32))
    return Limits(max(limits.worst, 2 * worst), max(limits.typical, min(2 * typical, _WIDEST)), limits.mismatched)


def percent(fraction: float) -> str:
    if 0 < fraction < 1e-6:
        return "under 0.0001%"
    return f"{fraction:,.0%}" if fraction >= 0.1 else f"{fraction * 100:.2g}%"
