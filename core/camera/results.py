"""The back of a camera-ready model: from raw outputs to final results.

Each kind is written twice, as graph nodes and in NumPy, because the second is what the first is verified against.
"""

from abc import ABC, abstractmethod

import numpy as np
from onnx import TensorProto

from core.camera.suppression import CANDIDATES, Suppression
from core.model.splice import Splicer
from core.samples.recipe import Placement
from core.verify.cases import RIVALS
from core.verify.inputs import Tensors
from core.verify.tasks.boxes import (
    CONFIDENT,
    MOST_CANDIDATES,
    Detections,
    RawHead,
    best_of,
    suppress,
)
from core.verify.tasks.classes import ClassScores
from core.verify.tasks.masks import Masks
from core.verify.tasks.reading import Reading

BOXES_SCOPE = "boxes/"  # these nodes stay in FP32, since FP16 is a whole pixel coarse past 1024

_TOP_CLASSES = 5
_MOST_BOXES = 100


class Results(ABC):
    ports: dict[str, tuple[int, list[int]]]  # each output's type, and its shape after the batch
    description: str

    @abstractmethod
    def add_to(self, splicer: Splicer, raw: str) -> None:
        """`raw` is what the model's output is now called."""

    @abstractmethod
    def compute(self, outputs: Tensors) -> Tensors: ...


def results_for(reading: Reading | None, example: Tensors, frame: tuple[int, int], place: Placement) -> Results | None:
    """None where the outputs are final already, or hold more than these results would keep."""
    if reading is None or len(example) > 1:
        return None
    shape = example[reading.outputs[0]].shape
    if isinstance(reading, ClassScores) and len(shape) > 1 and max(shape[2:], default=1) == 1:
        return _TopClasses(reading, shape[1])
    if isinstance(reading, Masks) and reading.class_axis is not None:
        return _Mask(reading, shape)
    if isinstance(reading, RawHead) and reading.classes.stop == shape[1 if reading.anchors_last else 2]:
        return _Boxes(reading, shape[2 if reading.anchors_last else 1], frame, place)
    return None


class _TopClasses(Results):
    def __init__(self, reading: ClassScores, classes: int) -> None:
        self._reading = reading
        self._count = count = min(_TOP_CLASSES, classes)
        self.ports = {"classes": (TensorProto.INT32, [count]), "scores": (TensorProto.FLOAT, [count])}
        self.description = f"the {count} best classes and their probabilities"

    def add_to(self, splicer: Splicer, raw: str) -> None:
        scores = splicer.op("Flatten", raw)
        scores = scores if self._reading.is_probability else splicer.op("Softmax", scores, axis=1)
        _, places = splicer.op_into(["scores", splicer.name("places")], "TopK", scores, [self._count], axis=1)
        splicer.op("Cast", places, into="classes", to=TensorProto.INT32)

    def compute(self, outputs: Tensors) -> Tensors:
        scores = outputs[self._reading.outputs[0]]
        scores = scores.reshape(len(scores), -1).astype(np.float32)
        if not self._reading.is_probability:
            scores = np.exp(scores - scores.max(1, keepdims=True))
            scores /= scores.sum(1, keepdims=True)
        classes = np.argsort(-scores, 1, kind="stable")[:, : self._count]
        return {"classes": classes.astype(np.int32), "scores": np.take_along_axis(scores, classes, 1)}


class _Mask(Results):
    def __init__(self, reading: Masks, shape: tuple[int, ...]) -> None:
        sizes = list(shape[1:])
        self._reading = reading
        self._classes = sizes.pop(0 if reading.class_axis == 1 else -1)
        self._dtype = np.uint8 if self._classes <= 256 else np.int32
        self.ports = {"mask": (TensorProto.UINT8 if self._classes <= 256 else TensorProto.INT32, sizes)}
        self.description = "each pixel's class, over the picture as the network sees it"

    def add_to(self, splicer: Splicer, raw: str) -> None:
        op, axis = splicer.op, (self._reading.class_axis or 0) % 4
        if self._classes == 1:
            labels = op("Greater", op("Squeeze", raw, [axis]), self._reading.is_probability / 2)
        else:
            labels = op("ArgMax", raw, axis=axis, keepdims=0)
        op("Cast", op("Cast", labels, to=TensorProto.FLOAT), into="mask", to=self.ports["mask"][0])

    def compute(self, outputs: Tensors) -> Tensors:
        rows = range(len(outputs[self._reading.outputs[0]]))
        return {"mask": np.stack([self._reading.labels(outputs, row) for row in rows]).astype(self._dtype)}


class _Boxes(Results):
    """Every size is fixed, so that the engine can be a CUDA graph on any TensorRT and needs no plugin."""

    def __init__(self, reading: RawHead, anchors: int, frame: tuple[int, int], place: Placement) -> None:
        self._reading = reading
        self._candidates, self._most = min(CANDIDATES, anchors), min(_MOST_BOXES, anchors)
        self._corner = np.array([place.left, place.top] * 2, np.float32)
        self._frame = np.array(frame * 2, np.float32)
        self._zoom = self._frame / np.array([place.width, place.height] * 2, np.float32)
        self.ports = {
            "boxes": (TensorProto.FLOAT, [self._most, 4]),
            "scores": (TensorProto.FLOAT, [self._most]),
            "classes": (TensorProto.INT32, [self._most]),
            "count": (TensorProto.INT32, []),
        }
        self.description = f"up to {self._most} boxes after suppression, as x1, y1, x2, y2 in the frame's pixels"

    def add_to(self, splicer: Splicer, raw: str) -> None:
        op, reading = splicer.op, self._reading

        def rows(table: str, start: int, end: int) -> str:
            return op("Slice", table, [start], [end], [1])

        def top(values: str, count: int) -> tuple[str, ...]:
            names = [splicer.name("top"), splicer.name("places")]
            return tuple(splicer.op_into(names, "TopK", values, [count], axis=2))

        def turned(table: str) -> str:
            return op("Transpose", table, perm=[0, 2, 1])

        def pick(table: str, places: str) -> str:
            return turned(op("GatherND", turned(table), turned(places), batch_dims=1))

        head = raw if reading.anchors_last else turned(raw)  # [batch, columns, anchors]
        first, end = reading.classes.start, reading.classes.stop
        scores = splicer.largest(rows(head, first, end), axis=1)
        scores = op("Mul", scores, rows(head, 4, 5)) if reading.has_objectness else scores
        scores, places = top(scores, self._candidates)
        splicer.scope = BOXES_SCOPE
        best = pick(head, places)
        classes = op("Cast", op("ArgMax", rows(best, first, end), axis=1), to=TensorProto.FLOAT)
        suppression = Suppression(splicer, self._candidates)
        scores = suppression.as_row(scores)
        found, kept = suppression.survivors([*(rows(best, row, row + 1) for row in range(4)), classes])
        is_confident = op("Cast", op("Greater", scores, CONFIDENT), to=TensorProto.FLOAT)
        scores, places = top(op("Mul", op("Mul", scores, kept), is_confident), self._most)
        is_live = op("Cast", op("Greater", scores, 0.0), to=TensorProto.FLOAT)
        final = pick(op("Concat", found.left, found.top, found.right, found.bottom, found.kind, axis=1), places)
        corner, zoom, frame = (values.reshape(1, 4, 1) for values in (self._corner, self._zoom, self._frame))
        boxes = op("Min", op("Relu", op("Mul", op("Sub", rows(final, 0, 4), corner), zoom)), frame)
        op("Transpose", op("Mul", boxes, is_live), into="boxes", perm=[0, 2, 1])
        op("Flatten", scores, into="scores")
        op("Cast", op("Flatten", op("Mul", rows(final, 4, 5), is_live)), into="classes", to=TensorProto.INT32)
        op("Cast", op("ReduceSum", is_live, [1, 2], keepdims=0), into="count", to=TensorProto.INT32)

    def compute(self, outputs: Tensors) -> Tensors:
        ranked = [
            best_of(boxes, scores.max(1), scores.argmax(1), self._candidates, CONFIDENT)
            for boxes, scores in self._reading.decode(outputs)
        ]
        tables = np.stack([self._table(suppress(found), self._most) for found in ranked])
        return {
            "boxes": tables[..., :4],
            "scores": tables[..., 4],
            "classes": tables[..., 5].astype(np.int32),
            "count": np.count_nonzero(tables[..., 4], axis=1).astype(np.int32),
            RIVALS: np.stack([self._table(found, MOST_CANDIDATES) for found in self._reading.candidates(outputs)]),
        }

    def _table(self, found: Detections, rows: int) -> np.ndarray:
        in_frame = np.clip((found.boxes - self._corner) * self._zoom, 0, self._frame)
        table = np.column_stack([in_frame, found.scores, found.classes])[:rows].astype(np.float32)
        return np.pad(table, [(0, rows - len(table)), (0, 0)])
