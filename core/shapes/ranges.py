"""The sizes that an engine accepts for an input, and how users write them."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from core.errors import UsageError
from core.model.tensors import TensorSpec, format_dims

Shape = tuple[int, ...]

MAX_RANK = 8
MAX_ELEMENTS = 2**31 - 1  # TensorRT's limit for one tensor
POINTS = ("min", "opt", "max")

_EXAMPLE = "Write --shape NAME=1x3x224x224, or NAME=MIN,OPT,MAX for a range."


class Range(NamedTuple):
    min: Shape
    opt: Shape
    max: Shape

    @property
    def is_fixed(self) -> bool:
        return self.min == self.max

    def __str__(self) -> str:
        if self.is_fixed:
            return format_dims(self.opt)
        return f"{format_dims(self.min)} to {format_dims(self.max)}, tuned for {format_dims(self.opt)}"


def fixed(shape: Shape) -> Range:
    return Range(shape, shape, shape)


@dataclass(frozen=True)
class ShapeRequest:
    """What the user asked for. For an input whose values set shapes, these are its values."""

    name: str
    range: Range


@dataclass(frozen=True)
class InputRange:
    name: str
    shapes: Range
    values: Range | None = None  # for an input whose values set shapes
    guess: str = ""  # why these sizes, if neither the model nor the user gave them

    @property
    def adjustable(self) -> Range:
        return self.values or self.shapes

    def __str__(self) -> str:
        return f"values {self.values}" if self.values else str(self.shapes)


def parse_shape(text: str) -> Shape:
    parts = re.split(r"\s*[xX×*]\s*", text.strip())
    if not all(re.fullmatch(r"[0-9]{1,10}", part) for part in parts):
        raise UsageError(f"'{text}' is not a shape.", "Write whole numbers joined by x, such as 1x3x224x224.")
    return tuple(map(int, parts))


def parse_request(text: str) -> ShapeRequest:
    name, _, shapes = text.rpartition("=")
    parts = shapes.split(",")
    if not name or len(parts) not in (1, 3):
        raise UsageError(f"'{text}' does not name an input and its shape.", _EXAMPLE)
    parsed = [parse_shape(part) for part in parts]
    return ShapeRequest(name, Range(*parsed) if len(parsed) == 3 else fixed(parsed[0]))


def check_range(spec: TensorSpec, wanted: Range, of_values: bool = False) -> None:
    """Raises UsageError if the input cannot take this range of shapes, or of values."""
    for shape in wanted:
        if of_values:
            _check_values(spec, shape)
        else:
            _check_shape(spec, shape)
    if len({len(shape) for shape in wanted}) > 1:
        raise UsageError(f"The three shapes of {spec.name} have different numbers of dimensions.")
    for axis, (low, middle, high) in enumerate(zip(*wanted, strict=True)):
        if not low <= middle <= high:
            raise UsageError(
                f"Dimension {axis} of {spec.name} is {low}, {middle}, {high}.", "It must be min ≤ opt ≤ max."
            )


def _check_values(spec: TensorSpec, values: Shape) -> None:
    count = math.prod(spec.static_shape or ())
    if len(values) != count:
        raise UsageError(f"The values of {spec.name} set shapes, so it takes {count} numbers, not {len(values)}.")


def _check_shape(spec: TensorSpec, shape: Shape) -> None:
    if spec.dims is not None and len(shape) != len(spec.dims):
        raise UsageError(f"{spec.name} has {len(spec.dims)} dimensions ({spec.shape_text}), not {len(shape)}.")
    for axis, (declared, size) in enumerate(zip(spec.dims or (None,) * len(shape), shape, strict=True)):
        if isinstance(declared, int) and size != declared:
            raise UsageError(
                f"The model fixes dimension {axis} of {spec.name} at {declared}, so it cannot be {size}.",
                "For another size, export the model again.",
            )
        if size < 1 and not isinstance(declared, int):
            raise UsageError(f"Dimension {axis} of {spec.name} must be at least 1.")
    if len(shape) > MAX_RANK or math.prod(shape) > MAX_ELEMENTS:
        raise UsageError(
            f"{spec.name} cannot be {format_dims(shape)}.",
            f"A tensor holds at most {MAX_ELEMENTS:,} values in at most {MAX_RANK} dimensions.",
        )


def tied_dimensions(specs: tuple[TensorSpec, ...], ranges: dict[str, Range]) -> dict[str, tuple[int, int, int]]:
    """The min, opt and max of each named dimension. Raises UsageError if two inputs disagree on one."""
    sizes: dict[str, tuple[int, int, int]] = {}
    owners: dict[str, str] = {}
    for spec in specs:
        if spec.name not in ranges or spec.dims is None:
            continue
        for dim, given in zip(spec.dims, zip(*ranges[spec.name], strict=True), strict=True):
            if isinstance(dim, str) and sizes.setdefault(dim, given) != given:
                raise UsageError(
                    f"{owners[dim]} and {spec.name} share the dimension '{dim}' but are given different sizes for it.",
                    "Give them the same sizes.",
                )
            owners.setdefault(str(dim), spec.name)
    return sizes


def follow_ties(spec: TensorSpec, guess: Range, ties: dict[str, tuple[int, int, int]]) -> Range:
    """The guess, with each named dimension at the sizes that it was given elsewhere."""
    if not spec.dims:
        return guess
    axes = (
        ties.get(str(dim), sizes) if isinstance(dim, str) else sizes
        for dim, sizes in zip(spec.dims, zip(*guess, strict=True), strict=True)
    )
    return Range(*zip(*axes, strict=True))
