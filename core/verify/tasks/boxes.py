"""Detectors: does each confident box have a partner of the same class, place and score?"""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from core.settings import Task
from core.units import count_of
from core.verify.cases import RIVALS
from core.verify.compare import Limits
from core.verify.inputs import Tensors
from core.verify.tasks.reading import Reading, Tally, colour_of

CONFIDENT, SUPPRESSING_OVERLAP = 0.25, 0.45

_FAINTEST, _HIGHEST_THRESHOLD = 0.03, 0.5  # of scores: the least worth matching, and the most that models cut at
MOST_CANDIDATES = 1000
_SAME_BOX = 0.95  # the overlap above which two rows are one detection
_EDGE = 0.05  # overlaps this close to the suppressing one may fall on either side
_SLACK = 0.003  # of the picture, added around each box so that rounding does not ruin a tiny one
_HAIR = 0.001  # pixels, so that boxes which the frame's edge has cut to a line still overlap along it


@dataclass(frozen=True)
class Detections:
    """Best first."""

    boxes: np.ndarray  # two corners each
    scores: np.ndarray
    classes: np.ndarray
    is_full: bool = False  # more were found than there was room for

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows], self.classes[rows], self.is_full)


def best_of(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray, most: int, least: float) -> Detections:
    live = np.flatnonzero(scores > least)
    near = live if len(live) <= most else live[scores[live] >= np.partition(scores[live], -most)[-most]]
    order = near[np.argsort(-scores[near], kind="stable")[:most]]
    return Detections(boxes[order].astype(np.float64), scores[order], classes[order], len(live) >= most)


def overlaps(first: np.ndarray, second: np.ndarray, slack: float = 0) -> np.ndarray:
    """Intersection over union, for every pair."""
    a, b = first.T.copy()[:, :, None], second.T.copy()[:, None]  # NumPy is slow along a short last axis
    shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + slack, 0).prod(0)
    areas = [(np.abs(side[2:] - side[:2]) + slack).prod(0) for side in (a, b)]
    ratios = shared / np.maximum(areas[0] + areas[1] - shared, 1e-30)
    return np.where((a == b).all(0), 1, ratios)


def suppress(found: Detections) -> Detections:
    """Greedy non-maximum suppression within each class."""
    rivals = _rivalry(found, SUPPRESSING_OVERLAP)
    is_kept = np.ones(len(found), bool)
    for index in range(len(found)):
        if is_kept[index]:
            is_kept[index + 1 :] &= ~rivals[index, index + 1 :]
    return found[is_kept]


def _rivalry(found: Detections, overlap: float) -> np.ndarray:
    return (overlaps(found.boxes, found.boxes) > overlap) & (found.classes[:, None] == found.classes)


def _has_partner(mine: Detections, theirs: Detections, limits: Limits) -> np.ndarray:
    return (
        (overlaps(mine.boxes, theirs.boxes, _SLACK * np.abs(mine.boxes).max(initial=0)) >= limits.least_overlap)
        & (mine.classes[:, None] == theirs.classes)
        & (np.abs(mine.scores[:, None] - theirs.scores) <= limits.score_leeway)
    ).any(1)


def _may_have_class(mine: Detections, classes: np.ndarray, choices: Detections, limits: Limits) -> np.ndarray:
    """For each box and each of these classes: whether it is the box's own, or all but tied with that."""
    is_close = choices.scores >= mine.scores[:, None] - limits.score_leeway
    is_twin = is_close & (overlaps(mine.boxes, choices.boxes) > _SAME_BOX)
    return (mine.classes[:, None] == classes) | (is_twin @ (choices.classes[:, None] == classes))


def _last_places(answers: Detections, mine: Detections, theirs: Detections, limits: Limits) -> np.ndarray:
    """The end of a list that was cut off, by length or by score, may go either way."""
    lowest = mine.scores.min(initial=1)
    is_cut = mine.is_full or (len(mine) != len(theirs) and lowest <= _HIGHEST_THRESHOLD)
    return is_cut & (answers.scores <= lowest + limits.score_leeway)


class _Boxes(Reading):
    task = Task.DETECT
    rows_first = False  # TensorFlow's order: y, x, y, x

    @abstractmethod
    def candidates(self, outputs: Tensors) -> Iterator[Detections]:
        """For each row of the batch."""

    def answers(self, candidates: Detections) -> Detections:
        return candidates[candidates.scores >= CONFIDENT]

    def tally(self, expected: Tensors, actual: Tensors, limits: Limits) -> Iterator[Tally]:
        for row, (wanted, given) in enumerate(zip(self.candidates(expected), self.candidates(actual), strict=True)):
            old, new = self.answers(wanted), self.answers(given)
            may_go, may_come = _last_places(old, wanted, given, limits), _last_places(new, given, wanted, limits)
            if RIVALS in expected:  # near ties in suppression can be told from faults
                rivals = expected[RIVALS][row]
                choices = Detections(rivals[:, :4], rivals[:, 4], rivals[:, 5])
                is_true = _has_partner(new, choices, limits)
                is_clipped = ((new.boxes[:, :2] <= 0) | (new.boxes[:, 2:] >= rivals[:, 2:4].max(0))).any(1)
                unsuppressed = _rivalry(new, SUPPRESSING_OVERLAP + _EDGE) & ~is_clipped & ~is_clipped[:, None]
                may_come |= is_true & ~np.tril(unsuppressed, -1).any(1)
                is_near = overlaps(old.boxes, new.boxes, _HAIR) > SUPPRESSING_OVERLAP - _EDGE
                is_near &= _may_have_class(old, new.classes, choices, limits)
                may_go |= (is_near & (new.scores >= old.scores[:, None] - limits.score_leeway)).any(1)
            sides = ((~_has_partner(old, given, limits), may_go), (~_has_partner(new, wanted, limits), may_come))
            changed = max(int((is_alone & ~is_tie).sum()) for is_alone, is_tie in sides)
            alone = max(int(is_alone.sum()) for is_alone, _ in sides)
            yield Tally(max(len(old), len(new)), changed, alone - changed)

    def describe(self, total: Tally) -> str:
        return f"{total.answers - total.changed - total.ties:,} of {total.answers:,} confident boxes match"

    def draw(self, picture: Image.Image, outputs: Tensors, row: int, size: tuple[int, int]) -> str:
        found, pen = self.answers(list(self.candidates(outputs))[row]), ImageDraw.Draw(picture)
        boxes = found.boxes[:, [1, 0, 3, 2]] if self.rows_first else found.boxes
        zoom = np.divide(picture.size, 1 if np.abs(boxes).max(initial=0) <= 2 else size)
        for box, score, kind in zip(boxes[:50].reshape(-1, 2, 2) * zoom, found.scores, found.classes, strict=False):
            colour = tuple(colour_of(kind).tolist())
            pen.rectangle(np.sort(box, 0).ravel().tolist(), outline=colour, width=2)
            pen.text(tuple(box.min(0) + 3), f"{kind:.0f}: {score:.2f}", colour)
        return count_of(len(found), "object")


class RawHead(_Boxes):
    """A YOLO head before suppression: for each anchor a centre, a size, perhaps an objectness, and class scores."""

    def __init__(self, output: str, anchors_last: bool, scores: int) -> None:
        self.outputs = (output,)
        self.anchors_last = anchors_last
        self.has_objectness = not anchors_last and scores > 1  # as in YOLOv5 and v7; v8 and later put anchors last
        self.classes = slice(4 + self.has_objectness, 4 + scores)

    def decode(self, outputs: Tensors) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each row of the batch: every anchor's corners, and its score for every class."""
        for row in outputs[self.outputs[0]].astype(np.float32):
            table = row.T if self.anchors_last else row
            centres, halves = table[:, :2], table[:, 2:4] / 2
            scores = table[:, self.classes] * (table[:, 4:5] if self.has_objectness else 1)
            yield np.concatenate([centres - halves, centres + halves], 1), scores

    def candidates(self, outputs: Tensors) -> Iterator[Detections]:
        for boxes, scores in self.decode(outputs):
            anchors, classes = np.nonzero(scores > _FAINTEST)
            yield best_of(boxes[anchors], scores[anchors, classes], classes, MOST_CANDIDATES, _FAINTEST)

    def answers(self, candidates: Detections) -> Detections:
        return suppress(super().answers(candidates))


class BoxTable(_Boxes):
    """Final detections: boxes, scores and any classes and count, or one output with six columns."""

    def __init__(self, columns: list[str], count: str | None, rows_first: bool) -> None:
        self._columns = columns
        self._count = count
        self.outputs = self.decides = (*columns, *filter(None, [count]))
        self.rows_first = rows_first

    def fits(self, expected: Tensors, actual: Tensors) -> bool:
        if not all(name in actual and actual[name].ndim == expected[name].ndim for name in self.outputs):
            return False
        first, wanted = actual[self._columns[0]].shape, expected[self._columns[0]].shape
        is_alike = (*first[:-2], first[-1]) == (*wanted[:-2], wanted[-1])  # the number of rows may follow the data
        return is_alike and all(actual[name].shape == first[:-1] for name in self._columns[1:])

    def tally(self, expected: Tensors, actual: Tensors, limits: Limits) -> Iterator[Tally]:
        pairs = zip(self.candidates(expected), self.candidates(actual), strict=True)
        for row, (tally, (wanted, given)) in enumerate(
            zip(super().tally(expected, actual, limits), pairs, strict=True)
        ):
            counts = [int(side[self._count].flat[row]) if self._count else 0 for side in (expected, actual)]
            is_miscounted = abs(counts[0] - counts[1]) > abs(len(wanted) - len(given))
            yield Tally(max(tally.answers, 1), max(tally.answers, 1)) if is_miscounted else tally

    def realign(self, expected: Tensors, actual: Tensors, ranked: Collection[str]) -> Tensors:
        """A row with no partner is left to the tally, so long as most have one."""
        wanted, given = self._tables(expected), self._tables(actual)
        rows = expected[self._columns[0]].shape[:-1]
        if wanted.shape != given.shape or not 0 < rows[-1] <= MOST_CANDIDATES:
            return actual
        fits = np.stack(
            [overlaps(a[:, :4], b[:, :4]) * (a[:, 5:] == b[:, 5]) for a, b in zip(wanted, given, strict=True)]
        )
        partners, is_paired = fits.argmax(2), fits.max(2) > _SAME_BOX
        aligned = dict(actual)
        for name in (name for name in ranked if name not in self.outputs and is_paired.mean() > 0.5):
            if (
                name in actual
                and actual[name].shape == expected[name].shape
                and actual[name].shape[: len(rows)] == rows
            ):
                old, new = (side[name].reshape(*partners.shape, -1) for side in (expected, actual))
                moved = np.where(is_paired[..., None], np.take_along_axis(new, partners[..., None], 1), old)
                aligned[name] = moved.reshape(expected[name].shape) if np.isfinite(new).all() else actual[name]
        return aligned

    def candidates(self, outputs: Tensors) -> Iterator[Detections]:
        for rows in self._tables(outputs):
            found = best_of(rows[:, :4], rows[:, 4], rows[:, 5], MOST_CANDIDATES, 0)
            yield Detections(found.boxes, found.scores, found.classes, found.is_full or len(found) == len(rows) > 20)

    def _tables(self, outputs: Tensors) -> np.ndarray:
        """[lists, rows, 6]"""
        first, *others = (outputs[name].astype(np.float32) for name in self._columns)
        table = np.concatenate([first, *(column[..., None] for column in others), np.zeros_like(first[..., :1])], -1)
        return (table if table.ndim == 3 else table[None])[..., :6]
