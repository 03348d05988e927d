"""Embeddings: does each vector point the same way?"""

from collections.abc import Iterator

import numpy as np

from core.settings import Task
from core.verify.compare import Limits
from core.verify.inputs import Tensors
from core.verify.tasks.reading import Reading, Tally


class Embeddings(Reading):
    task = Task.EMBED

    def __init__(self, output: str) -> None:
        self.outputs = (output,)

    def tally(self, expected: Tensors, actual: Tensors, limits: Limits) -> Iterator[Tally]:
        wanted, given = (np.atleast_2d(side[self.outputs[0]]).astype(np.float64) for side in (expected, actual))
        while wanted.ndim > 2 and wanted.shape[-1] == 1:
            wanted, given = wanted[..., 0], given[..., 0]
        lengths = np.linalg.norm(wanted, axis=-1)
        cosines = (wanted * given).sum(-1) / np.maximum(lengths * np.linalg.norm(given, axis=-1), 1e-300)
        is_changed = (cosines < limits.least_cosine) & (lengths > 0)
        for row, row_cosines in zip(is_changed, np.where(lengths > 0, cosines, 1), strict=True):
            yield Tally(row.size, int(row.sum()), least=float(row_cosines.min()))

    def describe(self, total: Tally) -> str:
        kept = total.answers - total.changed
        return f"{kept:,} of {total.answers:,} vectors keep their direction, with a lowest cosine of {total.least:.5f}"
