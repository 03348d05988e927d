"""Compares one output with what the original model gave."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from core.model.tensors import format_dims

SMALLEST_SCALE = 1e-4  # below this, float32 rounding in the layers before can be all there is
SCALE_LIMIT = 0.1  # how much larger or smaller an output may be overall
_SMALLEST_SLICE = 4
_WIDEST = 0.1  # no model's own noise excuses a typical error above this


@dataclass(frozen=True)
class Limits:
    """Errors are fractions of the size of the values around them; see `local_scale`."""

    worst: float
    typical: float  # root mean square
    mismatched: float  # the budget: the share of answers, or of an integer output, that may differ
    tie: float  # two classes are tied if their logits differ by less than this share of the logits' spread
    outliers: float = 0.0  # the share of values that `worst` does not apply to

    def narrowed(self, share: float) -> "Limits":
        return dataclasses.replace(
            self, worst=self.worst * share, typical=self.typical * share, mismatched=self.mismatched * share
        )

    @property
    def least_cosine(self) -> float:
        return 1 - 8 * self.typical**2

    @property
    def least_overlap(self) -> float:
        return max(1 - 15 * self.tie, 0.7)

    @property
    def score_leeway(self) -> float:
        return 4 * self.tie


FP32_LIMITS = Limits(worst=0.002, typical=0.0003, mismatched=0.001, tie=0.001)
FP16_LIMITS = Limits(worst=0.05, typical=0.01, mismatched=0.01, tie=0.01)
BF16_LIMITS = Limits(worst=0.2, typical=0.03, mismatched=0.03, tie=0.02)
INT8_LIMITS = Limits(worst=0.5, typical=0.05, mismatched=0.05, tie=0.03)
# A value that falls on a rounding tie moves by a whole step, in any runtime.
QUANTISED_LIMITS = Limits(worst=0.1, typical=0.02, mismatched=0.02, tie=0.02)


@dataclass(frozen=True)
class Difference:
    detail: str
    error: float | None = None  # None when the two cannot be compared at all
    limit: float | None = None

    @property
    def severity(self) -> float:
        """Above 1 means wrong."""
        return math.inf if self.error is None or self.limit is None else self.error / self.limit


def compare(expected: np.ndarray, actual: np.ndarray, limits: Limits, peak: float = 0) -> Difference:
    """`peak` is the output's largest magnitude on any input."""
    if actual.shape != expected.shape:
        return Difference(f"has the shape {format_dims(actual.shape)} instead of {format_dims(expected.shape)}")
    if expected.size == 0:
        return Difference("empty, as in the model", 0, limits.worst)
    if expected.dtype.kind != "f":
        wrong = int(np.count_nonzero(actual != expected))
        detail = f"{wrong:,} of {expected.size:,} values differ" if wrong else "identical"
        return Difference(detail, wrong / expected.size, limits.mismatched)
    return _compare_floats(expected.astype(np.float32), actual.astype(np.float32), limits, peak)


def local_scale(values: np.ndarray, usual_peak: float = 0) -> np.ndarray:
    """For each value, the peak of the quietest row, column or channel that it lies in.

    That stops pixel coordinates from hiding errors in the scores beside them. A quiet channel is not held to a finer
    scale than 1, or than the output ever gets if that is smaller.
    """
    sizes = np.abs(values)
    peak = float(sizes.max())
    scale = np.full((1,) * values.ndim, peak, np.float32)
    for axis, length in enumerate(values.shape):
        if length > 1 and peak > 1 and values.size // length >= _SMALLEST_SLICE:
            others = tuple(other for other in range(values.ndim) if other != axis)
            scale = np.minimum(scale, sizes.max(axis=others, keepdims=True))
    return np.maximum(scale, max(min(max(peak, usual_peak), 1.0), SMALLEST_SCALE))


def _compare_floats(expected: np.ndarray, actual: np.ndarray, limits: Limits, peak: float) -> Difference:
    finite = np.isfinite(expected)
    if broken := int(np.count_nonzero(finite & ~np.isfinite(actual))):
        kind = "NaN" if np.isnan(actual[finite]).any() else "infinity"
        return Difference(f"has {kind} in {broken:,} of {expected.size:,} values")
    if not finite.all():
        if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
            return Difference("differs where the model gives NaN or infinity")
        expected, actual = np.where(finite, expected, 0), np.where(finite, actual, 0)
    if not actual.any() and np.abs(expected).max() > max(min(peak, 1), SMALLEST_SCALE) * limits.typical:
        return Difference("is all zeros")
    worst, typical = _summary(errors_of(expected, actual, peak), limits.outliers)
    if typical / limits.typical > max(worst / limits.worst, 1):
        return Difference(
            f"typical error {percent(typical)} (limit {percent(limits.typical)})", typical, limits.typical
        )
    return Difference(f"largest error {percent(worst)} (limit {percent(limits.worst)})", worst, limits.worst)


def errors_of(expected: np.ndarray, actual: np.ndarray, peak: float = 0) -> np.ndarray:
    expected = expected.astype(np.float32, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.minimum(np.abs(actual - expected) / local_scale(expected, peak), 1e6)


def _summary(errors: np.ndarray, outliers: float = 0) -> tuple[float, float]:
    """The largest and the typical."""
    rank = -1 - int(errors.size * outliers)
    worst = errors.max() if rank == -1 else np.partition(errors.ravel(), rank)[rank]
    return float(worst), float(np.sqrt(np.mean(np.square(errors))))


def widened(limits: Limits, expected: np.ndarray, also_right: np.ndarray) -> Limits:
    """Limits that leave room for twice the difference between two right answers."""
    if expected.shape != also_right.shape or not expected.size or not np.isfinite([expected, also_right]).all():
        return limits
    if expected.dtype.kind != "f":
        share = min(2 * float(np.mean(expected != also_right)), _WIDEST)
        return dataclasses.replace(limits, mismatched=max(limits.mismatched, share))
    worst, typical = _summary(errors_of(expected, also_right))
    return dataclasses.replace(
        limits, worst=max(limits.worst, 2 * worst), typical=max(limits.typical, min(2 * typical, _WIDEST))
    )


def percent(fraction: float) -> str:
    if 0 < fraction < 1e-6:
        return "under 0.0001%"
    return f"{fraction:,.0%}" if fraction >= 0.1 else f"{fraction * 100:.2g}%"
