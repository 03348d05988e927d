"""Makes test inputs that are valid for a model: indices in range, masks like real ones, pictures for pictures."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from core.errors import Refused
from core.model.usage import InputUse
from core.shapes.ranges import InputRange, Shape
from core.shapes.roles import CHANNEL_COUNTS
from core.units import format_bytes
from core.verify.pictures import make_picture

Tensors = dict[str, np.ndarray]

MAX_INPUT_BYTES = 2 << 30
_DISTINCT_PICTURES = 8


class Style(Enum):
    """A model does not say how its float inputs are scaled, so both common ways are tried."""

    UNIT = "0 to 1"
    SIGNED = "centred on 0"


@dataclass(frozen=True)
class Sample:
    point: str  # min, opt or max
    inputs: Tensors
    names: tuple[str, ...] = ()  # of the user's samples that it holds
    repeats: int = 0  # rows that only fill up the batch


def distinct_points(ranges: Sequence[InputRange]) -> list[str]:
    """The corners of the profile that differ, starting with the optimal one."""
    corners: dict[tuple[Shape, ...], str] = {}
    for point in ("opt", "min", "max"):
        corners.setdefault(tuple(getattr(item.adjustable, point) for item in ranges), point)
    return list(corners.values())


def make_samples(uses: Sequence[InputUse], ranges: Sequence[InputRange]) -> list[Sample]:
    points = distinct_points(ranges)
    return [Sample(point, make_inputs(uses, ranges, point, style)) for point in points for style in Style]


def make_inputs(
    uses: Sequence[InputUse], ranges: Sequence[InputRange], point: str = "opt", style: Style = Style.UNIT
) -> Tensors:
    random = np.random.default_rng(list(Style).index(style))
    by_name = {item.name: item for item in ranges}
    inputs = {}
    for use in uses:
        dtype, wanted = _dtype(use), by_name[use.spec.name]
        shape = getattr(wanted.shapes, point)
        if (size := math.prod(shape) * dtype.itemsize) > MAX_INPUT_BYTES:
            raise Refused(
                f"The input {use.spec.name} would take {format_bytes(size)}, over the limit of 2 GiB.",
                "Use a smaller shape.",
            )
        if wanted.values:
            values = np.reshape(getattr(wanted.values, point), shape)
        else:
            values = _integers(use, shape, random) if dtype.kind in "biu" else _floats(use, shape, style, random)
        inputs[use.spec.name] = np.asarray(values).astype(dtype, order="C")
    return inputs


def _dtype(use: InputUse) -> np.dtype:
    if not re.fullmatch(r"bool|u?int(8|16|32|64)|float(16|32|64)", use.spec.dtype):
        raise Refused(
            f"The input {use.spec.name} has the type {use.spec.dtype}, for which no test values can be made.",
            "Export the model with a float or integer tensor there.",
        )
    return np.dtype(use.spec.dtype)


def _integers(use: InputUse, shape: Shape, random: np.random.Generator) -> np.ndarray:
    name, dtype = use.spec.name.lower(), use.spec.dtype
    if use.index_limit:
        return random.integers(0, use.index_limit, shape)
    if dtype == "bool" or "mask" in name:
        return _mask(shape, random)
    if dtype in ("uint8", "int8", "uint16", "int16") or use.takes_raw_pixels:
        limits = np.iinfo("uint8" if use.takes_raw_pixels and dtype.endswith(("32", "64")) else dtype)
        unit = _pictures(shape, random)
        return np.rint(limits.min + (random.random(shape) if unit is None else unit) * (limits.max - limits.min))
    if re.search(r"size|shape", name):
        return np.full(shape, 640)
    if re.search(r"len", name):
        return np.ones(shape)
    return random.integers(0, 2, shape)


def _floats(use: InputUse, shape: Shape, style: Style, random: np.random.Generator) -> np.ndarray:
    if "mask" in use.spec.name.lower():
        return _mask(shape, random)
    pictures = _pictures(shape, random)
    if use.takes_raw_pixels:
        return (random.random(shape) if pictures is None else pictures) * 255
    if pictures is not None:
        return pictures if style is Style.UNIT else (pictures - 0.45) / 0.225
    if style is Style.UNIT or math.prod(shape) <= 4:  # a few numbers are usually scales or thresholds
        return random.uniform(0.05, 1, shape)
    return random.standard_normal(shape, np.float32)


def _mask(shape: Shape, random: np.random.Generator) -> np.ndarray:
    """Ones followed by a little padding, in each row."""
    if not shape:
        return np.ones(())
    kept = random.integers(math.ceil(shape[-1] * 0.7), shape[-1] + 1, (*shape[:-1], 1))
    return np.arange(shape[-1]) < kept


def channel_axis(shape: Shape) -> int | None:
    """Counted from the end; None if the shape is not that of pictures."""
    if len(shape) in (3, 4, 5) and (len(shape) > 3 or 3 in (shape[0], shape[-1])):
        if shape[-3] in CHANNEL_COUNTS and min(shape[-2:]) > 4:
            return -3
        if shape[-1] in CHANNEL_COUNTS and min(shape[-3:-1]) > 4:
            return -1
    return None


def _pictures(shape: Shape, random: np.random.Generator) -> np.ndarray | None:
    axis = channel_axis(shape)
    if axis is None or 0 in shape:
        return None
    height, width = shape[-2:] if axis == -3 else shape[-3:-1]
    count = math.prod(shape[:-3])
    drawn = np.stack([make_picture(random, height, width) for _ in range(min(count, _DISTINCT_PICTURES))])
    batch = drawn[np.arange(count) % len(drawn)][..., np.arange(shape[axis]) % 3]
    return np.moveaxis(batch, -1, axis).reshape(shape)
