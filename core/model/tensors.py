"""A tensor's name, type and shape, free of ONNX so that the window can hold it."""

from collections.abc import Sequence
from dataclasses import dataclass

# A size, the name of a dynamic dimension, or None for a dynamic one with no name.
Dim = int | str | None


@dataclass(frozen=True, slots=True)
class TensorSpec:
    name: str
    dtype: str
    dims: tuple[Dim, ...] | None  # None when even the rank is unknown

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        if self.dims is None:
            return None
        sizes = tuple(dim for dim in self.dims if isinstance(dim, int))
        return sizes if len(sizes) == len(self.dims) else None

    @property
    def shape_text(self) -> str:
        return "unknown shape" if self.dims is None else format_dims(self.dims)

    @property
    def type_text(self) -> str:
        return f"{self.dtype} {self.shape_text}"


def format_dims(dims: Sequence[Dim]) -> str:
    joiner = " x " if any(isinstance(dim, str) for dim in dims) else "x"
    return joiner.join("?" if dim is None else str(dim) for dim in dims) or "scalar"
