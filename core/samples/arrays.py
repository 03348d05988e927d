"""Reads .npy and .npz files as a model's inputs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from core.model.tensors import format_dims
from core.shapes.ranges import InputRange
from core.units import some_of
from core.verify.inputs import Tensors


class ArrayFile:
    """One input, or many along the first axis. Raises ValueError, with the reason, if the model cannot take it."""

    def __init__(self, path: Path, ranges: Mapping[str, InputRange]) -> None:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            arrays = {"": loaded}
        else:
            with loaded:
                arrays = {name: loaded[name] for name in loaded.files if name in ranges or len(loaded.files) == 1}
        if len(arrays) == len(ranges) == 1:
            arrays = dict(zip(ranges, arrays.values(), strict=True))
        if missing := [name for name in ranges if name not in arrays]:
            raise ValueError(f"it should be an .npz with an array named {some_of(missing)}")
        self._stacks = {name: _stack(arrays[name], wanted) for name, wanted in ranges.items()}
        self.rows = max(map(len, self._stacks.values()))
        if any(len(stack) not in (1, self.rows) for stack in self._stacks.values()):
            raise ValueError("its arrays hold different numbers of samples")

    def row(self, index: int) -> Tensors:
        return {name: np.array(stack[index % len(stack)]) for name, stack in self._stacks.items()}


def _stack(array: np.ndarray, wanted: InputRange) -> np.ndarray:
    """Its samples along a new first axis, each in a shape that the engine takes or can fill a batch with."""
    low, _, high = wanted.shapes
    if array.dtype.kind not in "biuf":
        raise ValueError(f"its {wanted.name} does not hold numbers")

    def fits(shape: tuple[int, ...], start: int) -> bool:
        return len(shape) == len(low) - start and all(
            least <= size <= most for least, size, most in zip(low[start:], shape, high[start:], strict=True)
        )

    is_batched = len(low) > 1 and (low[0] == 1 or low[0] != high[0] or array.shape[:1] != low[:1])
    if is_batched and array.size and fits(array.shape[1:], 1):
        return array[:, None]
    if fits(array.shape, 0):
        return array[None]
    if len(low) > 1 and fits(array.shape, 1):
        return array[None, None]
    if array.size and fits(array.shape[1:], 0):
        return array
    raise ValueError(f"its {wanted.name} is {format_dims(array.shape)}, and the engine takes {wanted.shapes}")
