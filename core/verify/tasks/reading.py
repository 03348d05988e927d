"""What it means for two sets of outputs to give the same answers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from core.settings import Task
from core.verify.compare import Limits
from core.verify.inputs import Tensors

_LEAST_PROBABILITY = 1e-5
_COLOURS = np.array([(255, 56, 56), (0, 194, 255), (72, 249, 10), (255, 178, 29), (203, 56, 255), (0, 212, 187)])


@dataclass(frozen=True)
class Tally:
    answers: int = 0
    changed: int = 0
    ties: int = 0  # changed too, but the original itself could hardly tell the two answers apart
    least: float = 1.0  # the lowest similarity, where a task measures one

    def __add__(self, other: "Tally") -> "Tally":
        counts = (self.answers + other.answers, self.changed + other.changed, self.ties + other.ties)
        return Tally(*counts, min(self.least, other.least))


class Reading(ABC):
    """A way to read answers, such as classes or boxes, out of a model's outputs."""

    task: Task
    outputs: tuple[str, ...]
    # Outputs whose values may differ freely so long as the answers hold, since rounding reorders them.
    decides: tuple[str, ...] = ()
    # A sigmoid or softmax turns a small error into a large one wherever two answers are close.
    is_probability = False

    def fits(self, expected: Tensors, actual: Tensors) -> bool:
        return all(name in actual and actual[name].shape == expected[name].shape for name in self.outputs)

    def realign(self, expected: Tensors, actual: Tensors, ranked: Collection[str]) -> Tensors:
        """`actual`, with the other `ranked` outputs in the order of the expected answers."""
        return actual

    @abstractmethod
    def tally(self, expected: Tensors, actual: Tensors, limits: Limits) -> Iterator[Tally]:
        """One for each row of the batch."""

    @abstractmethod
    def describe(self, total: Tally) -> str:
        """A clause, such as "the top class agrees 98 times out of 100"."""

    def draw(self, picture: Image.Image, outputs: Tensors, row: int, size: tuple[int, int]) -> str:
        """Marks the answers on a picture of an input of this size, and returns a caption."""
        return ""


def sums_to_one(values: np.ndarray, axis: int) -> bool:
    return is_unit(values) and bool(np.allclose(values.sum(axis, dtype=np.float32), 1, atol=0.01))


def is_unit(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool(((values >= 0) & (values <= 1.001)).all())


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind in "iu" or not (values % 1).any()


def as_logits(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities.astype(np.float32), _LEAST_PROBABILITY))


def changed_choices(expected: np.ndarray, chosen: np.ndarray, limits: Limits) -> tuple[np.ndarray, np.ndarray]:
    """Where `chosen` is not the best of the `expected` logits along their last axis: clearly, and by a near tie."""
    logits = np.maximum(expected.astype(np.float32), expected.max() - 1e4)  # a mask's fill is no measure of spread
    margin = logits.max(-1) - np.take_along_axis(logits, chosen[..., None], -1)[..., 0]
    is_clear = margin > limits.tie * max(np.ptp(logits), np.abs(logits).max() / 10)
    return is_clear, (chosen != logits.argmax(-1)) & ~is_clear


def colour_of(classes: np.ndarray | int) -> np.ndarray:
    return _COLOURS[np.asarray(classes, np.intp) % len(_COLOURS)]
