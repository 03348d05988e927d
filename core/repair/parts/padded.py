"""A tensor of fixed size that stands for a shorter one whose length depends on the data."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx
from onnx_graphsurgeon import Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit, Operand
from core.repair.graph.sizes import bounds, unknown

_LONGEST = 100_000


@dataclass(frozen=True)
class Padded:
    """Along `axis`, only the first `count` positions of `data` mean anything. `count` is a one-element tensor."""

    data: Tensor
    axis: int
    count: Tensor


Value: TypeAlias = Tensor | Padded


def padded(e: Edit, data: Tensor, axis: int, count: Tensor) -> Value:
    """With no more room than the count can need, and as a plain tensor if the count turns out to be fixed."""
    number = e.number(count)
    low, high = bounds(unknown() if number is None else number)
    room = int(min(e.length(data, axis), high))
    data = resized(e, data, axis, room)
    if low == high:
        return data
    if low < 0 or high > room:
        count = e.Identity(count)
        e.document.facts.assume(count, value=np.array([unknown(max(low, 0), room)], object))
    return Padded(data, axis % e.rank(data), count)


def most(e: Edit, count: Tensor) -> int:
    number = e.number(count)
    high = math.inf if number is None else bounds(number)[1]
    if high > _LONGEST:
        raise Declined("a length that depends on the data has no known limit")
    return max(int(high), 1)


def resized(e: Edit, data: Tensor, axis: int, room: int) -> Tensor:
    length = e.length(data, axis)
    if length < room:
        return e.Gather(data, np.minimum(np.arange(room), length - 1), axis=axis)
    return data if length == room else e.slice(data, axis, 0, room)


def in_use(e: Edit, value: Padded) -> Tensor:
    """True at the positions that mean something, shaped to broadcast over the data."""
    return e.Less(e.arange(e.length(value.data, value.axis), value.axis, e.rank(value.data)), value.count)


def filled(e: Edit, value: Padded, fill: Operand) -> Tensor:
    """The data, with `fill` in the unused positions."""
    return e.Where(in_use(e, value), value.data, fill)


def true_positions(e: Edit, mask: Tensor) -> Value:
    """The positions in a boolean vector that are true, in order."""
    length = e.length(mask, 0)
    if length > _LONGEST:
        raise Declined(f"it chooses among more than {_LONGEST:,} values")
    keys = e.Mul(e.cast(mask, np.float32), np.arange(length, 0, -1))
    count = e.ReduceSum(e.Cast(mask, to=onnx.TensorProto.INT64), axes=[0])
    return padded(e, e.TopK(keys, k=length, axis=0, outputs=2)[1], 0, count)
