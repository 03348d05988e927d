"""Non-maximum suppression as plain nodes of fixed sizes, in a form that TensorRT 8.5 compiles correctly.

Its graph compiler mixes up two views of one tensor, such as a row and its transpose, when one kernel reads both. It
never takes a Pad, so each row and each column goes through one and reaches it as a tensor of its own. The padding also
gives it the same sizes for every model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from core.model.splice import Splicer
from core.verify.tasks.boxes import SUPPRESSING_OVERLAP

CANDIDATES = 300

_SLOTS = 320  # more than that, since a Pad that adds nothing is dropped
_ROUNDS = 8  # a longer chain of boxes that each hide the next is not followed to its end


class Boxes(NamedTuple):
    """One tensor for each field."""

    left: str
    top: str
    right: str
    bottom: str
    kind: str
    area: str


class Suppression:
    """Takes rows of the shape [batch, 1, count], best box first. What it gives is longer, and ends in empty boxes."""

    def __init__(self, splicer: Splicer, count: int) -> None:
        self._op = splicer.op
        self._spare = _SLOTS - count

    def as_row(self, row: str) -> str:
        return self._op("Pad", row, [0, 0, 0, 0, 0, self._spare])

    def survivors(self, fields: Sequence[str]) -> tuple[Boxes, str]:
        """`fields` are x, y, width, height and class. Gives the boxes, and 1 for each that no better survivor hides."""
        op = self._op
        across, down = self._boxes(*map(self.as_row, fields)), self._boxes(*map(self._as_column, fields))
        wide = op("Relu", op("Sub", op("Min", down.right, across.right), op("Max", down.left, across.left)))
        tall = op("Relu", op("Sub", op("Min", down.bottom, across.bottom), op("Max", down.top, across.top)))
        most = op("Mul", op("Add", down.area, across.area), SUPPRESSING_OVERLAP / (1 + SUPPRESSING_OVERLAP))
        overlap = op("Cast", op("Greater", op("Mul", wide, tall), most), to=TensorProto.FLOAT)
        rivals = op("Mul", overlap, self._is_zero(op("Abs", op("Sub", down.kind, across.kind))))
        hides = op("Mul", rivals, np.triu(np.ones((1, _SLOTS, _SLOTS), np.float32), 1))
        kept = self._is_zero(op("ReduceSum", hides, [1]))
        for _ in range(_ROUNDS - 1):  # each settles one more link of a chain
            kept = self._is_zero(op("MatMul", kept, hides))
        return across, kept

    def _as_column(self, row: str) -> str:
        return self._op("Pad", self._op("Transpose", row, perm=[0, 2, 1]), [0, 0, 0, 0, self._spare, 0])

    def _boxes(self, x: str, y: str, width: str, height: str, kind: str) -> Boxes:
        op = self._op
        halves = op("Mul", width, 0.5), op("Mul", height, 0.5)
        left, top, right, bottom = (
            op(sign, *pair) for sign in ("Sub", "Add") for pair in zip((x, y), halves, strict=True)
        )
        return Boxes(left, top, right, bottom, kind, op("Mul", width, height))

    def _is_zero(self, counts: str) -> str:
        return self._op("Relu", self._op("Sub", 1.0, counts))
