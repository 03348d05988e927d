"""A folder of samples as a stream of model inputs, split between verification and calibration."""

import collections
import hashlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from core.errors import UsageError
from core.model.usage import InputUse
from core.record import file_sha256
from core.runner.calibration import fitted
from core.samples.arrays import ArrayFile
from core.samples.folder import Listing
from core.samples.pictures import PicturePort, prepare, read_picture
from core.samples.recipe import Recipe
from core.shapes.ranges import InputRange, Shape
from core.units import count_of
from core.verify.inputs import Sample, Tensors, distinct_points, make_inputs

MOST_VERIFIED, MOST_CALIBRATED = 128, 256


class Item(NamedTuple):
    file: str
    row: int | None = None  # in an array file that holds several

    def __str__(self) -> str:
        return self.file if self.row is None else f"{self.file}[{self.row}]"


class Samples:
    """Only a few hundred are chosen, and they are read again whenever they are needed, so memory stays flat."""

    def __init__(
        self,
        listing: Listing,
        uses: Sequence[InputUse],
        ranges: Sequence[InputRange],
        pictures: tuple[PicturePort, Recipe] | None,
        calibrates: bool,
    ) -> None:
        if listing.are_pictures and not pictures:
            raise UsageError(
                f"{listing.folder} holds pictures, but no input of this model takes grey or colour pictures.",
                "Give its inputs as .npy or .npz files.",
            )
        self._listing = listing
        self._uses = uses
        self._ranges = {item.name: item for item in ranges}
        self._pictures = pictures if listing.are_pictures else None
        self._open_file: tuple[str, ArrayFile] | None = None
        self._unusable: list[str] = []
        items = list(itertools.islice(self._usable(), MOST_VERIFIED + MOST_CALIBRATED * calibrates))
        if len(items) < 1 + calibrates:
            found = "one usable sample, and INT8 is verified on others" if items else "no usable sample"
            raise UsageError(f"{listing.folder} has {found}.", "Add typical inputs to it.", self._unusable[:5])
        held_out = min(len(items) // 2, MOST_VERIFIED) if calibrates else len(items)
        self.verification, self.calibration = items[:held_out], items[held_out:]

    @property
    def summary(self) -> str:
        kind = "picture" if self._pictures else "array file"
        used = f"{len(self.verification)} for verifying"
        used += f" and {len(self.calibration)} others for calibrating" * bool(self.calibration)
        skipped = f" Skipped {len(self._unusable)}, such as {self._unusable[0]}." if self._unusable else ""
        strays = f" Ignored {count_of(self._listing.strays, 'other file')}." * bool(self._listing.strays)
        return f"Samples from {count_of(len(self._listing.files), kind)}: {used}.{skipped}{strays}"

    def picture_files(self, count: int) -> list[Path]:
        return [self._listing.folder / item.file for item in self.verification[:count] if self._pictures]

    def batches(self, items: Sequence[Item]) -> Iterator[Sample]:
        """Each item once. The last batch of a shape is filled up with repeats."""
        filler = make_inputs(self._uses, list(self._ranges.values())) if len(self._ranges) > 1 else {}
        waiting: dict[tuple[Shape, ...], list[tuple[Item, Tensors]]] = collections.defaultdict(list)
        for item in items:
            inputs = self._read(item)
            shapes = tuple(value.shape for value in inputs.values())
            waiting[shapes].append((item, inputs))
            if len(waiting[shapes]) >= self._rows_needed(inputs):
                yield self._batch(waiting.pop(shapes), filler)
        for group in waiting.values():
            yield self._batch(group, filler)

    def corners(self) -> Iterator[Sample]:
        """Real values, cut or repeated to the other corners of the profile."""
        ranges = list(self._ranges.values())
        first = [self._read(item) for item in self.verification[:8]]
        for point in distinct_points(ranges)[bool(self._pictures) :]:
            inputs = make_inputs(self._uses, ranges, point)
            for name in (name for name in first[0] if inputs[name].ndim):
                shape = inputs[name].shape
                rows = [fitted(row[name], (len(row[name]), *shape[1:])) for row in first]
                inputs[name] = fitted(np.concatenate(rows), shape).astype(inputs[name].dtype)
            yield Sample(point, inputs)

    def _usable(self) -> Iterator[Item]:
        """Copies count once, or they could end up on both sides of the split."""
        seen = set()
        for file in self._listing.files:
            try:
                for item, digest in self._items_in(file):
                    if digest not in seen:
                        seen.add(digest)
                        yield item
            except Exception as error:  # decoders raise many kinds
                reason = "it is damaged or not a picture" if self._pictures else str(error).split(". ")[0].rstrip(".")
                self._unusable.append(f"{file}: {error.strerror if getattr(error, 'strerror', '') else reason}")  # type: ignore[attr-defined]

    def _items_in(self, file: str) -> Iterator[tuple[Item, str]]:
        if self._pictures:
            read_picture(self._listing.folder / file, only_checking=True)
            yield Item(file), file_sha256(self._listing.folder / file)
            return
        rows = self._arrays(file).rows
        share = -(-(MOST_VERIFIED + MOST_CALIBRATED) // len(self._listing.files))
        for row in np.random.default_rng(0).permutation(rows)[:share].tolist():
            item = Item(file, row if rows > 1 else None)
            yield item, hashlib.sha256(b"".join(value.tobytes() for value in self._read(item).values())).hexdigest()

    def _arrays(self, file: str) -> ArrayFile:
        if not self._open_file or self._open_file[0] != file:
            data = {name: item for name, item in self._ranges.items() if not item.values}
            self._open_file = (file, ArrayFile(self._listing.folder / file, data))
        return self._open_file[1]

    def _read(self, item: Item) -> Tensors:
        if not self._pictures:
            dtypes = {use.spec.name: use.spec.dtype for use in self._uses}
            row = self._arrays(item.file).row(item.row or 0)
            return {name: value.astype(dtypes[name]) for name, value in row.items()}
        port, recipe = self._pictures
        values = prepare(read_picture(self._listing.folder / item.file), recipe, port)
        return {port.name: values[None] if len(port.shape) == 4 else values}

    def _batch_size(self, name: str) -> int:
        """Pictures go in at the optimal shape, and arrays as they are, if the engine allows."""
        shapes = self._ranges[name].shapes
        return (shapes.opt if self._pictures else shapes.min)[0]

    def _rows_needed(self, inputs: Tensors) -> int:
        return max(
            (-(-self._batch_size(name) // len(value)) for name, value in inputs.items() if value.ndim), default=1
        )

    def _batch(self, group: list[tuple[Item, Tensors]], filler: Tensors) -> Sample:
        inputs = dict(filler)
        for name, value in group[0][1].items():
            if value.ndim and len(value) < self._batch_size(name):
                shape = (self._batch_size(name), *value.shape[1:])
                value = fitted(np.concatenate([row[name] for _, row in group]), shape)
            inputs[name] = value
        repeats = self._rows_needed(group[0][1]) - len(group)
        return Sample("opt", inputs, tuple(str(item) for item, _ in group), repeats)
