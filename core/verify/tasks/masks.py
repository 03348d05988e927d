"""Segmentation: how well do the masks overlap?"""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from core.settings import Task
from core.verify.compare import Limits
from core.verify.inputs import Tensors
from core.verify.tasks.reading import Reading, Tally, as_logits, changed_choices, colour_of

_LEAST_AREA = 0.005  # of a picture, so that a few stray pixels in an empty one are not half of its mask


class Masks(Reading):
    """Class 0 is the background. `class_axis` is None for an output that holds the classes themselves."""

    task = Task.SEGMENT

    def __init__(self, output: str, class_axis: int | None, is_probability: bool) -> None:
        self.outputs = (output,)
        self.decides = self.outputs if class_axis is None else ()
        self.class_axis = class_axis
        self.is_probability = is_probability

    def tally(self, expected: Tensors, actual: Tensors, limits: Limits) -> Iterator[Tally]:
        for row in range(len(expected[self.outputs[0]])):
            wanted, given = self.labels(expected, row), self.labels(actual, row)
            if self.class_axis is None:
                clear, ties = wanted != given, np.zeros(0)
            else:
                clear, ties = changed_choices(self._logits(expected, row), given, limits)
            area = max(int(np.count_nonzero(wanted | given)), round(wanted.size * _LEAST_AREA))
            yield Tally(area, int(clear.sum()), int(ties.sum()))

    def describe(self, total: Tally) -> str:
        return f"the masks overlap by {1 - (total.changed + total.ties) / total.answers:.2%}"

    def draw(self, picture: Image.Image, outputs: Tensors, row: int, size: tuple[int, int]) -> str:
        labels = self.labels(outputs, row)
        layers = (colour_of(labels - 1), (labels > 0) * 130)
        tint, cover = (
            Image.fromarray(one.astype(np.uint8)).resize(picture.size, Image.Resampling.NEAREST) for one in layers
        )
        picture.paste(tint, mask=cover)
        return f"{np.mean(labels > 0):.1%} marked"

    def labels(self, outputs: Tensors, row: int) -> np.ndarray:
        if self.class_axis is None:
            return outputs[self.outputs[0]][row].squeeze().astype(np.int64)
        return self._logits(outputs, row).argmax(-1)

    def _logits(self, outputs: Tensors, row: int) -> np.ndarray:
        """[height, width, classes]"""
        values = np.moveaxis(outputs[self.outputs[0]], self.class_axis or 0, -1)[row]
        if values.shape[-1] == 1:
            values = np.concatenate([self.is_probability - values, values], -1)
        return as_logits(values) if self.is_probability else values
