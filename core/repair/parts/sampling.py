"""Reads a picture or volume between its pixels, with nothing but Gather."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Tensor

from core.repair.graph.edit import Edit, Operand


def sample(e: Edit, x: Tensor, coordinates: Sequence[Tensor], nearest: bool = False) -> Tensor:
    """`x` is [N, C, ...].

    Each coordinate is [N, P], in pixels along one spatial axis. Gives [N, P, C]; outside is 0.
    """
    batch, channels, *sizes = e.dims(x)
    table = e.reshape(e.move_axis(x, 1, -1), [-1, channels])
    first_row = e.Mul(e.arange(batch, 0, 2), e.product(sizes))
    choices = [
        _neighbours(e, coordinate, size, e.product(sizes[axis + 1 :]), nearest)
        for axis, (coordinate, size) in enumerate(zip(coordinates, sizes, strict=True))
    ]
    terms = []
    for corner in itertools.product(*choices):
        rows = e.total([first_row, *(offset for offset, _ in corner)])
        weight = functools.reduce(e.Mul, [weight for _, weight in corner])
        terms.append(e.Mul(e.Gather(table, rows), e.unsqueeze(weight, 2)))
    return e.total(terms)


def as_float(e: Edit, size: Operand, like: Tensor) -> Tensor:
    return e.cast(e.vector([size]), e.dtype(like))


def _neighbours(
    e: Edit, coordinate: Tensor, size: Operand, stride: Operand, nearest: bool
) -> list[tuple[Tensor, Tensor]]:
    """The row offset and weight of each pixel that contributes along one axis."""
    if nearest:
        pixels = [(e.Round(coordinate), e.tensor(1, e.dtype(coordinate)))]
    else:
        below = e.Floor(coordinate)
        fraction = e.Sub(coordinate, below)
        pixels = [(below, e.Sub(1, fraction)), (e.Add(below, 1), fraction)]
    found = []
    for pixel, weight in pixels:
        inside = e.clamp(pixel, 0, e.Sub(as_float(e, size, coordinate), 1))
        is_inside = e.Relu(e.Sub(1, e.Abs(e.Sub(pixel, inside))))
        found.append((e.Mul(e.cast(inside, np.int64), stride), e.Mul(weight, is_inside)))
    return found
