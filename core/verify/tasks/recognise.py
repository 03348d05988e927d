"""Works out from a model's outputs what it is for."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from core.errors import UsageError
from core.model.tensors import format_dims
from core.samples.pictures import PicturePort
from core.settings import Task
from core.units import some_of
from core.verify.cases import RIVALS
from core.verify.inputs import Tensors
from core.verify.tasks.boxes import BoxTable, RawHead
from core.verify.tasks.classes import ClassScores, RankedClasses
from core.verify.tasks.embeddings import Embeddings
from core.verify.tasks.masks import Masks
from core.verify.tasks.reading import Reading, is_unit, is_whole, sums_to_one

_EMBEDDING_WIDTHS = (128, 192, 256, 384, 512, 768, 1024, 1280, 1536, 2048)
_FEWEST_ANCHORS = 64

# Yields each way to read the outputs, and whether that is likely or only possible.
_Finder = Callable[[Tensors, PicturePort | None], Iterator[tuple[Reading, bool]]]


def recognise(outputs: Tensors, port: PicturePort | None, task: Task | None) -> Reading | None:
    """None compares plain values. With a `task`, any output that could be read that way will do."""
    if task is Task.VALUES:
        return None
    outputs = {name: values for name, values in outputs.items() if name != RIVALS}
    found = [item for kind, find in _FINDERS.items() if task in (None, kind) for item in find(outputs, port)]
    usable = [reading for reading, is_likely in sorted(found, key=lambda item: not item[1]) if is_likely or task]
    if task and not usable:
        shapes = some_of([f"{name} {format_dims(values.shape)}" for name, values in outputs.items()])
        raise UsageError(f"No output fits the task '{task.value}': {shapes}.", "Choose another task, or values.")
    return next(iter(usable), None)


def _says(name: str, words: str) -> bool:
    return bool(re.search(words, name, re.IGNORECASE))


def _detections(outputs: Tensors, port: PicturePort | None) -> Iterator[tuple[Reading, bool]]:
    for name, values in outputs.items():
        if values.dtype.kind != "f" or values.ndim not in (2, 3):
            continue
        rows = values.shape[:-1]
        beside = {other: column for other, column in outputs.items() if column.shape == rows}
        scores = [other for other in beside if is_unit(beside[other]) and not _says(other, "class|label")]
        scores.sort(key=lambda other: (not _says(other, "score|conf"), is_whole(beside[other])))
        classes = [other for other in beside if is_whole(beside[other]) and other not in scores[:1]]
        classes.sort(key=lambda other: not _says(other, "class|label"))
        lists = values.shape[0] if values.ndim == 3 else 1
        counts = [other for other in outputs if _says(other, "num|count") and outputs[other].size == lists]
        count, rows_first = next(iter(counts), None), bool(port and port.channels_last) and name != "boxes"
        if values.shape[-1] == 4 and scores:
            yield BoxTable([name, scores[0], *classes[:1]], count, rows_first), bool(port)
        elif values.shape[-1] == 6 and is_unit(values[..., 4]) and is_whole(values[..., 5]):
            yield BoxTable([name], count, rows_first), bool(port)
        elif values.ndim == 3 and max(values.shape[1:]) >= _FEWEST_ANCHORS:
            anchors_last = values.shape[2] > values.shape[1]
            columns = np.moveaxis(values, 1 if anchors_last else 2, 0)
            width = next((index for index, column in enumerate(columns[4:]) if not is_unit(column)), len(columns) - 4)
            if width > 0 and not sums_to_one(columns, 0) and not sums_to_one(values, -1):
                yield RawHead(name, anchors_last, width), bool(port) and columns[:2].max() > min(port.size) / 4  # type: ignore[union-attr]


def _masks(outputs: Tensors, port: PicturePort | None) -> Iterator[tuple[Reading, bool]]:
    def covers(size: tuple[int, ...]) -> bool:
        zooms = np.divide(size[::-1], port.size) if port else np.zeros(2)
        return bool(0.24 < zooms[0] <= 1 and abs(zooms[0] - zooms[1]) < 0.02)

    for name, values in outputs.items():
        if values.dtype.kind in "iub" and values.ndim in (3, 4) and values[0].squeeze().ndim == 2:
            yield Masks(name, None, False), covers(values[0].squeeze().shape)
        elif values.dtype.kind == "f" and values.ndim == 4 and values.size:
            axis = -1 if not covers(values.shape[2:]) and covers(values.shape[1:3]) else 1
            count = values.shape[axis]
            is_probability = is_unit(values) if count == 1 else sums_to_one(values, axis)
            # Pictures, depth maps and feature maps have this shape too.
            is_logits = count > 1 and values.min() < 0 and (count != 3 or _says(name, "logit|mask|seg"))
            is_likely = is_probability or is_logits or _says(name, "mask|seg")
            yield Masks(name, axis, is_probability), is_likely and covers(np.moveaxis(values, axis, 1).shape[2:])


def _classes(outputs: Tensors, port: PicturePort | None) -> Iterator[tuple[Reading, bool]]:
    for name, values in outputs.items():
        if values.dtype.kind in "iu" and values.ndim == 2 and values.size and np.diff(np.sort(values)).all():
            for other, scores in outputs.items():
                if scores.shape == values.shape and is_unit(scores) and (np.diff(scores) <= 0).all():
                    yield RankedClasses(name, other), bool(port)
    for name, values in _vectors(outputs):
        is_probability = sums_to_one(values, -1)
        is_named = _says(name, "logit|prob|class|softmax")
        is_plain = bool(port) and values.ndim == 2 and not _is_embedding(name, values, port)
        yield ClassScores(name, is_probability), is_probability or is_named or is_plain


def _embeddings(outputs: Tensors, port: PicturePort | None) -> Iterator[tuple[Reading, bool]]:
    for name, values in _vectors(outputs):
        yield Embeddings(name), _is_embedding(name, values, port)


def _vectors(outputs: Tensors) -> Iterator[tuple[str, np.ndarray]]:
    for name, values in outputs.items():
        while values.ndim > 2 and values.shape[-1] == 1:
            values = values[..., 0]
        if values.dtype.kind == "f" and 1 <= values.ndim <= 3 and values.size and values.shape[-1] > 1:
            yield name, values


def _is_embedding(name: str, values: np.ndarray, port: PicturePort | None) -> bool:
    is_normalised = np.allclose(np.linalg.norm(values.astype(np.float32), axis=-1), 1, atol=0.01)
    is_usual = values.shape[-1] in _EMBEDDING_WIDTHS and (bool(port) or values.ndim == 3)
    return values.shape[-1] >= 8 and (
        is_normalised or is_usual or _says(name, "embed|hidden|feature|pooler|descriptor")
    )


_FINDERS: dict[Task, _Finder] = {
    Task.DETECT: _detections,
    Task.SEGMENT: _masks,
    Task.CLASSIFY: _classes,
    Task.EMBED: _embeddings,
}
