"""Operators on padded tensors, each giving what the real one would give on the shorter tensors."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import END, Edit
from core.repair.graph.nodes import ELEMENTWISE, REDUCTIONS, operator, optional, producer, unreshaped
from core.repair.graph.sizes import bounds, is_known
from core.repair.parts.padded import Padded, Value, filled, in_use, most, padded, resized, true_positions
from core.repair.parts.windows import lowest

# The inputs whose values decide the shape of the result.
SHAPE_SLOTS = {
    "ConstantOfShape": (0,),
    "Expand": (1,),
    "Pad": (1,),
    "Range": (0, 1, 2),
    "Reshape": (1,),
    "Slice": (1, 2),
    "Tile": (1,),
    "TopK": (1,),
}
_ALONG_AN_AXIS = {"ArgMax": 0, "ArgMin": 0, "LogSoftmax": -1, "Softmax": -1, "Split": 0}


def apply(node: Node, inputs: list[Any], e: Edit) -> Sequence[Value]:
    handler = _HANDLERS.get(node.op)
    if node.op in ELEMENTWISE:
        handler = _elementwise
    elif node.op in REDUCTIONS:
        handler = _reduce
    elif node.op in _ALONG_AN_AXIS:
        handler = _along_another_axis
    results = handler(node, inputs, e) if handler and not node.domain else None
    if results is None:
        raise Declined(f"the {operator(node)} node '{e.document.label(node)}' cannot work on a padded tensor")
    return results


Results = Sequence[Value] | None


def _data(value: Value) -> Tensor:
    return value.data if isinstance(value, Padded) else value


def _like(value: Padded, data: Tensor, axis: int | None = None) -> Padded:
    return Padded(data, value.axis if axis is None else axis, value.count)


def _aligned(inputs: list[Any], e: Edit) -> tuple[list[Tensor], Padded] | None:
    """Operands whose padded axes correspond, cut to one length."""
    varying = [value for value in inputs if isinstance(value, Padded)]
    if len({value.axis - e.rank(value.data) for value in varying}) > 1:
        return None
    room = min(e.length(value.data, value.axis) for value in varying)
    return [
        resized(e, value.data, value.axis, room) if isinstance(value, Padded) else value for value in inputs
    ], varying[0]


def _elementwise(node: Node, inputs: list[Any], e: Edit) -> Results:
    if not (aligned := _aligned(inputs, e)):
        return None
    operands, first = aligned
    result = e.copy(node, operands)[0]
    return [_like(first, result, first.axis + e.rank(result) - e.rank(first.data))]


def _along_another_axis(node: Node, inputs: list[Any], e: Edit) -> Results:
    x = inputs[0]
    axis = node.attrs.get("axis", _ALONG_AN_AXIS[node.op]) % e.rank(x.data)
    if axis == x.axis or (axis < x.axis and node.op.endswith("Softmax") and e.document.opset < 13):
        return None
    results = e.copy(node, [x.data, *inputs[1:]])
    return [_like(x, result, x.axis - (axis < x.axis and e.rank(result) < e.rank(x.data))) for result in results]


def _reduce(node: Node, inputs: list[Any], e: Edit) -> Results:
    x, dtype = inputs[0], e.dtype(inputs[0].data)
    axes = [axis % e.rank(x.data) for axis in e.parameter(node, "axes") or range(e.rank(x.data))]
    if x.axis not in axes:
        dropped = 0 if node.attrs.get("keepdims", 1) else sum(axis < x.axis for axis in axes)
        return [_like(x, e.copy(node, [x.data, *inputs[1:]])[0], x.axis - dropped)]
    neutral = {
        "ReduceMax": lowest(dtype),
        "ReduceLogSumExp": lowest(dtype),
        "ReduceMin": -lowest(dtype),
        "ReduceProd": 1,
    }
    cast = producer(x.data)
    if node.op == "ReduceSum" and cast and cast.op == "Cast" and e.dtype(cast.inputs[0]) == np.bool_:
        counted = e.cast(e.And(cast.inputs[0], in_use(e, x)), dtype)  # a count, so bounded
        return e.copy(node, [counted, *inputs[1:]])
    result = e.copy(node, [filled(e, x, neutral.get(node.op, 0)), *inputs[1:]])[0]
    if node.op == "ReduceMean":
        result = e.Div(e.Mul(result, e.length(x.data, x.axis)), e.squeeze(e.cast(x.count, dtype), 0))
    return [result]


def _shape(node: Node, inputs: list[Any], e: Edit) -> Results:
    dims = e.dims(inputs[0].data)
    dims[inputs[0].axis] = inputs[0].count
    if node.op == "Size":
        return [e.squeeze(e.product(dims), 0)]
    return [e.vector(dims[node.attrs.get("start", 0) : node.attrs.get("end")])]


def _rearrange(node: Node, inputs: list[Any], e: Edit) -> Results:
    x = inputs[0]
    rank = e.rank(x.data)
    if node.op == "Transpose":
        order = list(node.attrs.get("perm", range(rank)[::-1]))
        return [_like(x, e.transpose(x.data, order), order.index(x.axis))]
    axes = e.parameter(node, "axes") or [
        axis for axis, size in enumerate(e.shape(x.data)) if size == 1 and axis != x.axis
    ]
    if node.op == "Unsqueeze":
        old = [axis for axis in range(rank + len(axes)) if axis not in {given % (rank + len(axes)) for given in axes}]
        return [_like(x, e.unsqueeze(x.data, *axes), old[x.axis])]
    kept = [axis for axis in range(rank) if axis not in {given % rank for given in axes}]
    return [_like(x, e.squeeze(x.data, *axes), kept.index(x.axis))] if x.axis in kept else None


def _reshape(node: Node, inputs: list[Any], e: Edit) -> Results:
    """Only where the padding stays at the very end of the flattened tensor."""
    x = inputs[0]
    if not isinstance(x, Padded) or math.prod((sizes := e.fixed(x.data))[: x.axis]) != 1:
        return None
    if node.op == "Flatten":
        split = node.attrs.get("axis", 1)
        wanted = [1, -1] if split % (len(sizes) + 1) <= x.axis else [-1, math.prod(sizes[split:])]
    else:
        given = e.document.facts[inputs[1]].value
        wanted = [size if is_known(size) else -1 for size in ([] if given is None else given.tolist())]
        wanted = [(-1 if axis == x.axis else sizes[axis]) if size == 0 else size for axis, size in enumerate(wanted)]
    if -1 not in wanted or math.prod(wanted[: (axis := wanted.index(-1))]) != 1:
        return None
    row, rest = math.prod(sizes[x.axis + 1 :]), wanted[axis + 1 :]
    if -1 in rest:  # the first is the count itself, so the second takes what is left of a row
        rest[rest.index(-1)] = row // -math.prod(rest)
    if row % math.prod(rest):
        return None
    times = row // math.prod(rest)
    return [
        padded(
            e, e.reshape(x.data, [*wanted[: axis + 1], *rest]), axis, x.count if times == 1 else e.Mul(x.count, times)
        )
    ]


def _gather(node: Node, inputs: list[Any], e: Edit) -> Results:
    data, indices = inputs
    axis = 0 if node.op == "GatherND" else node.attrs.get("axis", 0) % e.rank(_data(data))
    along_padding = isinstance(data, Padded) and data.axis == axis
    if isinstance(indices, Padded):
        if (isinstance(data, Padded) and not along_padding) or node.attrs.get("batch_dims"):
            return None
        return [_like(indices, e.copy(node, [_data(data), filled(e, indices, 0)])[0], axis + indices.axis)]
    if along_padding:
        return e.copy(node, [data.data, e.positive(indices, data.count)]) if node.op == "Gather" else None
    shift = e.rank(indices) - 1 if axis < data.axis else 0
    return [_like(data, e.copy(node, [data.data, indices])[0], data.axis + shift)] if node.op == "Gather" else None


def _scatter(node: Node, inputs: list[Any], e: Edit) -> Results:
    """Unused rows are sent to an extra row of the data, which is then cut off."""
    data, indices, updates = inputs
    spread = None if isinstance(updates, Padded) else producer(unreshaped(updates))
    if spread and spread.op == "Expand" and isinstance(indices, Padded) and math.prod(e.shape(spread.inputs[0])) == 1:
        shape = [e.length(indices.data, 0), *e.fixed(updates, slice(1, None))]  # x[mask] = value
        updates = _like(indices, e.Expand(e.reshape(spread.inputs[0], []), shape))
    if isinstance(data, Padded) or not isinstance(indices, Padded) or indices.axis or not isinstance(updates, Padded):
        return None
    rows, room = e.length(data, 0), e.length(indices.data, 0)
    spare = np.array([rows] + [0] * (e.length(indices.data, -1) - 1))
    grown = e.copy(node, [resized(e, data, 0, rows + 1), filled(e, indices, spare), resized(e, updates.data, 0, room)])[
        0
    ]
    return [resized(e, grown, 0, rows)]


def _concat(node: Node, inputs: list[Any], e: Edit) -> Results:
    axis = node.attrs["axis"] % e.rank(_data(inputs[0]))
    axes = {value.axis for value in inputs if isinstance(value, Padded)}
    if axes != {axis}:
        aligned = _aligned(inputs, e) if all(isinstance(value, Padded) for value in inputs) else None
        return [_like(aligned[1], e.copy(node, aligned[0])[0])] if aligned else None
    joined = e.copy(node, list(map(_data, inputs)))[0]
    rooms = [e.length(_data(value), axis) for value in inputs]
    counts = [
        value.count if isinstance(value, Padded) else e.vector([room])
        for value, room in zip(inputs, rooms, strict=True)
    ]
    ends = list(itertools.accumulate(counts, e.Add))
    places = sources = e.arange(most(e, ends[-1]))
    for end, count, room in zip(ends[:-1], counts, rooms, strict=False):  # step over each operand's unused positions
        sources = e.Add(sources, e.Where(e.Less(places, end), 0, e.Sub(room, count)))
    return [padded(e, e.Gather(joined, e.minimum(sources, sum(rooms) - 1), axis=axis), axis, ends[-1])]


def _slice(node: Node, inputs: list[Any], e: Edit) -> Results:
    x = inputs[0]
    if len(inputs) == 1:
        inputs += [e.tensor(node.attrs[key]) for key in ("starts", "ends")]
    starts, ends = e.value(inputs[1]), e.document.facts[inputs[2]].value
    if starts is None or ends is None:
        return None
    axes, steps = e.parameter(node, "axes", range(len(starts))), e.parameter(node, "steps", [1] * len(starts))
    for index, (axis, start, end, step) in enumerate(zip(axes, starts.tolist(), ends.tolist(), steps, strict=True)):
        axis %= e.rank(_data(x))
        along_padding = isinstance(x, Padded) and x.axis == axis
        if is_known(end) and not along_padding:
            part = e.slice(_data(x), axis, start, end, step)
            x = _like(x, part) if isinstance(x, Padded) else part
            continue
        if start < 0 or step != 1 or (isinstance(x, Padded) and not along_padding):
            return None
        length = x.count if along_padding else e.vector([e.length(x, axis)])
        stop = e.vector([max(min(end, END), -END)]) if is_known(end) else e.cast(e.pick(inputs[2], 0, index), np.int64)
        stop = e.Where(e.Less(stop, 0), e.Add(e.minimum(stop, 0), length), e.minimum(stop, length))
        room, last = _data(x), min(end, END) if is_known(end) and end > start else END
        if start or last < e.length(room, axis):
            room = e.slice(room, axis, start, last)
        x = padded(e, room, axis, e.maximum(e.Sub(stop, start), 0))
    return [x]


def _pad(node: Node, inputs: list[Any], e: Edit) -> Results:
    x, given = inputs[0], inputs[1] if len(inputs) > 1 else e.tensor(node.attrs["pads"])
    amounts = e.document.facts[given].value
    if (
        not isinstance(x, Padded)
        or amounts is None
        or optional(node, 3)
        or node.attrs.get("mode", "constant") != "constant"
    ):
        return None
    pads, slot = amounts.tolist(), e.rank(x.data) + x.axis
    pads[slot] = 0
    if not all(map(is_known, pads)) or pads[x.axis]:
        return None
    fill, count = e.parameter(node, "value", 0), e.Add(x.count, e.pick(given, 0, slot))
    grown = filled(e, _like(x, resized(e, x.data, x.axis, most(e, count))), fill)
    return [padded(e, e.Pad(grown, pads=pads, value=fill) if any(pads) else grown, x.axis, count)]


def _top_k(node: Node, inputs: list[Any], e: Edit) -> Results:
    x, k = inputs[0], inputs[1] if len(inputs) > 1 else e.vector([node.attrs["k"]])
    data = _data(x)
    axis = node.attrs.get("axis", -1) % e.rank(data)
    if isinstance(x, Padded) and x.axis != axis:
        return [_like(x, result) for result in e.copy(node, [data, *inputs[1:]])] if e.value(k) is not None else None
    if isinstance(x, Padded):
        data = filled(e, x, lowest(e.dtype(data)) * (1 if node.attrs.get("largest", 1) else -1))
    room = int(min(e.length(data, axis), bounds(e.number(k))[1]))
    return [padded(e, result, axis, k) for result in e.TopK(data, outputs=2, **{**node.attrs, "k": room})]


def _expand(node: Node, inputs: list[Any], e: Edit) -> Results:
    wanted = e.document.facts[inputs[-1]].value
    varying = [axis for axis, size in enumerate([] if wanted is None else wanted.tolist()) if not is_known(size)]
    if wanted is None or len(varying) != 1 or isinstance(inputs[0], Padded):
        return None
    count, sizes = e.pick(inputs[-1], 0, varying[0]), wanted.tolist()
    sizes[varying[0]] = most(e, count)
    result = e.copy(node, [*inputs[:-1], e.vector(sizes)])[0]
    axis = varying[0] + e.rank(result) - len(sizes)
    return [padded(e, result, axis, count)] if e.length(result, axis) == sizes[varying[0]] else None


def _range(node: Node, inputs: list[Any], e: Edit) -> Results:
    start, limit, step = inputs
    if e.number(step) != 1 or e.dtype(start).kind == "f":
        return None
    count = e.cast(e.reshape(e.Sub(limit, start), [1]), np.int64)
    return [padded(e, e.Add(e.cast(e.arange(most(e, count)), e.dtype(start)), start), 0, count)]


def _matmul(node: Node, inputs: list[Any], e: Edit) -> Results:
    x = inputs[0]
    if (
        any(isinstance(other, Padded) for other in inputs[1:])
        or x.axis == e.rank(x.data) - 1
        or node.attrs.get("transA")
    ):
        return None
    return [_like(x, e.copy(node, [x.data, *inputs[1:]])[0])] if e.rank(inputs[1]) <= 2 else None


def _non_zero(node: Node, inputs: list[Any], e: Edit) -> Results:
    x = inputs[0]
    mask = e.cast(_data(x), bool)
    if isinstance(x, Padded):
        mask = e.And(mask, in_use(e, x))
    sizes = e.fixed(mask) or [1]
    places = true_positions(e, e.reshape(mask, [-1]))
    assert isinstance(places, Padded)
    coordinates = (
        e.Gather(np.indices(sizes).reshape(len(sizes), -1), places.data, axis=1)
        if len(sizes) > 1
        else e.unsqueeze(places.data, 0)
    )
    return [_like(places, coordinates, 1)]


_HANDLERS: dict[str, Callable[[Node, list[Any], Edit], Results]] = {
    **dict.fromkeys(("Squeeze", "Transpose", "Unsqueeze"), _rearrange),
    **dict.fromkeys(("Shape", "Size"), _shape),
    **dict.fromkeys(("Flatten", "Reshape"), _reshape),
    **dict.fromkeys(("Gather", "GatherND"), _gather),
    **dict.fromkeys(("ConstantOfShape", "Expand"), _expand),
    **dict.fromkeys(("Gemm", "MatMul"), _matmul),
    "Concat": _concat,
    "NonZero": _non_zero,
    "Pad": _pad,
    "Range": _range,
    "ScatterND": _scatter,
    "Slice": _slice,
    "TopK": _top_k,
}
