"""Classifiers: does the top class agree?"""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from core.settings import Task
from core.verify.compare import Limits
from core.verify.inputs import Tensors
from core.verify.tasks.reading import Reading, Tally, as_logits, changed_choices

_USUAL_SPREAD = 10  # of a trained classifier's logits


class _TopClass(Reading):
    task = Task.CLASSIFY

    def describe(self, total: Tally) -> str:
        return f"the top class agrees {total.answers - total.changed - total.ties:,} times out of {total.answers:,}"


class ClassScores(_TopClass):
    """A score for each class, on the last axis that is longer than 1. A sequence has a class at each position."""

    def __init__(self, output: str, is_probability: bool) -> None:
        self.outputs = (output,)
        self.is_probability = is_probability

    def tally(self, expected: Tensors, actual: Tensors, limits: Limits) -> Iterator[Tally]:
        for wanted, given in zip(self._rows(expected), self._rows(actual), strict=True):
            clear, ties = changed_choices(
                as_logits(wanted) if self.is_probability else wanted, given.argmax(-1), limits
            )
            yield Tally(clear.size, int(clear.sum()), int(ties.sum()))

    def draw(self, picture: Image.Image, outputs: Tensors, row: int, size: tuple[int, int]) -> str:
        scores = self._rows(outputs)[row]
        return f"class {scores.argmax()} ({scores.max():.3g})" if len(scores) == 1 else ""

    def _rows(self, outputs: Tensors) -> np.ndarray:
        """[rows, positions, classes]"""
        values = outputs[self.outputs[0]]
        while values.ndim > 2 and values.shape[-1] == 1:
            values = values[..., 0]
        return values.reshape(len(values) if values.ndim > 1 else 1, -1, values.shape[-1])


class RankedClasses(_TopClass):
    """The best few classes and their probabilities."""

    is_probability = True

    def __init__(self, classes: str, scores: str) -> None:
        self.outputs = (classes, scores)
        self.decides = (classes,)

    def tally(self, expected: Tensors, actual: Tensors, limits: Limits) -> Iterator[Tally]:
        classes, scores = self.outputs
        for ranking, logits, given in zip(expected[classes], as_logits(expected[scores]), actual[classes], strict=True):
            # Every place counts: its class must be one that the original all but tied there. Unlisted ones come last.
            theirs = np.array([logits[[*ranking, chosen].index(chosen) - (chosen not in ranking)] for chosen in given])
            is_clear = bool((np.abs(theirs - logits) > 2 * limits.tie * _USUAL_SPREAD).any())
            yield Tally(1, is_clear, not is_clear and bool(given[0] != ranking[0]))

    def draw(self, picture: Image.Image, outputs: Tensors, row: int, size: tuple[int, int]) -> str:
        return "class {} ({:.3g})".format(*(outputs[name][row, 0] for name in self.outputs))
