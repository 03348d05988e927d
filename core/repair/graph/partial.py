"""Evaluates operators on small tensors that are only partly known, such as shapes.

Such a tensor is an array of objects, each a plain number or a Size. Booleans are 0 and 1.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from core.repair.graph.sizes import Number, bounds, exact_quotient, is_known, is_whole, unknown

Dims = tuple[Number, ...]

_FAR = 10**9  # exporters write this or more for "to the end"


def objects(values: Sequence[Number] | np.ndarray) -> np.ndarray:
    array = np.asarray(values)
    return (array.astype(np.int64) if array.dtype == bool else array).astype(object)


def elementwise(name: str, values: Sequence[np.ndarray], result: np.dtype) -> np.ndarray | None:
    """None for an operator that is not understood."""
    is_integer = result.kind != "f"
    if name == "Cast":
        function: Callable[..., Number] = (
            (lambda x: 1 - _equal(x, 0)) if result.kind == "b" else _truncate if is_integer else lambda x: x
        )
    elif name == "Div":
        function = functools.partial(_divide, is_integer=is_integer)
    elif name in _FUNCTIONS:
        function = _FUNCTIONS[name]
    else:
        return None
    return np.asarray(np.frompyfunc(function, len(values), 1)(*map(objects, values)), object)


def reduced(name: str, value: np.ndarray, shape: Dims) -> np.ndarray | None:
    """A reduction of all the values to one."""
    combine = _FUNCTIONS.get(
        {"ReduceMin": "Min", "ReduceMax": "Max", "ReduceProd": "Mul", "ReduceSum": "Add"}.get(name, "")
    )
    return np.full(shape, functools.reduce(combine, objects(value).flat), object) if combine and value.size else None


def reshaped(before: Dims | None, wanted: Sequence[Number], allow_zero: bool) -> Dims:
    dims = list(wanted)
    for axis, size in enumerate(dims):
        if size == 0 and not allow_zero:
            dims[axis] = before[axis] if before and axis < len(before) else unknown(0)
        elif not is_known(size) and bounds(size)[0] < 0:
            dims[axis] = unknown(0)
    if -1 in dims:
        rest = math.prod(size for size in dims if size != -1)
        quotient = None if before is None else exact_quotient(math.prod(before), rest)
        dims[dims.index(-1)] = unknown(0) if quotient is None else quotient
    return tuple(dims)


def broadcast(*shapes: Dims) -> Dims:
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        others = [size for size in sizes if size != 1] or [1]
        result.append(next(filter(is_known, others), others[0] if len(set(others)) == 1 else unknown(0)))
    return tuple(result)


def sliced(size: Number, start: Number, end: Number, step: Number) -> Number:
    if all(map(is_known, (size, start, end, step))):
        return len(range(size)[start:end:step])
    reaches_end = end == size or bounds(end)[0] >= min(_FAR, bounds(size)[1])
    if step == 1 and start == 0 and reaches_end:
        return size
    if step == -1 and bounds(end)[1] <= -_FAR and (start == -1 or bounds(start)[0] >= _FAR):
        return size
    if step == 1 and bounds(start)[0] >= 0 and bounds(end - start)[0] >= 0 and bounds(size - end)[0] >= 0:
        return end - start
    return unknown(0, bounds(size)[1])


def _less(a: Number, b: Number) -> Number:
    low, high = bounds(b - a)
    return 1 if low > 0 else 0 if high <= 0 else unknown(0, 1)


def _equal(a: Number, b: Number) -> Number:
    low, high = bounds(b - a)
    return 1 if low == high == 0 else 0 if low > 0 or high < 0 else unknown(0, 1)


def _minimum(a: Number, b: Number) -> Number:
    low, high = bounds(b - a)
    return (
        a if low >= 0 else b if high <= 0 else unknown(min(bounds(a)[0], bounds(b)[0]), min(bounds(a)[1], bounds(b)[1]))
    )


def _where(condition: Number, a: Number, b: Number) -> Number:
    if is_known(condition) or a == b:
        return a if condition else b
    return unknown(min(bounds(a)[0], bounds(b)[0]), max(bounds(a)[1], bounds(b)[1]))


def _truncate(x: Number) -> Number:
    if is_known(x):
        return int(x) if math.isfinite(x) else unknown()
    return x if is_whole(x) else unknown(*np.trunc(bounds(x)).tolist())


def _divide(a: Number, b: Number, is_integer: bool) -> Number:
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    if not is_known(b) or b <= 0:
        return unknown()
    return _truncate(a * (1 / b)) if is_integer else a * (1 / b)


_FUNCTIONS: dict[str, Callable[..., Number]] = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Neg": lambda a: a * -1,
    "Not": lambda a: 1 - a,
    "And": lambda a, b: a * b,
    "Or": lambda a, b: 1 - (1 - a) * (1 - b),
    "Less": _less,
    "Greater": lambda a, b: _less(b, a),
    "LessOrEqual": lambda a, b: 1 - _less(b, a),
    "GreaterOrEqual": lambda a, b: 1 - _less(a, b),
    "Equal": _equal,
    "Min": lambda *values: functools.reduce(_minimum, values),
    "Max": lambda *values: functools.reduce(_minimum, [value * -1 for value in values]) * -1,
    "Where": _where,
}
