"""Compares outputs whose rows come in an order that rounding can change, such as detections sorted by score."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from core.model.walk import all_nodes
from core.verify.compare import Difference, Limits, local_scale
from core.verify.inputs import Tensors

_RANKING = ("NonMaxSuppression", "TopK")
_MOST_ROWS = 20_000
_FEWEST_ROWS = 9  # below this, a first axis is more likely a batch than a list


def ranked_outputs(graph: onnx.GraphProto) -> frozenset[str]:
    """The outputs that depend on a sort."""
    names: set[str] = set()
    for node in graph.node:
        if any(inner.op_type in _RANKING or names.intersection(inner.input) for inner in all_nodes([node])):
            names.update(filter(None, node.output))
    return frozenset(names.intersection(output.name for output in graph.output))


def match_rows(
    expected: Tensors, actual: Tensors, failing: str, limits: Limits
) -> Iterator[tuple[Sequence[str], Difference]]:
    """For each way in which `failing` could be part of a table, that table's outputs and how well its rows pair up."""
    shape = expected[failing].shape
    for axis in range(min(len(shape), 2)):
        names = [
            name
            for name, value in expected.items()
            if value.shape[: axis + 1] == shape[: axis + 1] and actual[name].shape == value.shape
        ]
        if (
            failing not in names
            or not (_FEWEST_ROWS if axis < len(shape) - 1 and not axis else 2) <= shape[axis] <= _MOST_ROWS
        ):
            continue
        wanted, given = (_table([side[name] for name in names], axis) for side in (expected, actual))
        tolerance = _table([_tolerance(expected[name], limits) for name in names], axis)
        if np.isfinite(given).all():
            lost = sum(_unmatched(*rows) for rows in zip(wanted, given, tolerance, strict=True))
            rows = wanted.shape[0] * wanted.shape[1]
            yield (
                names,
                Difference(
                    f"{rows - lost:,} of {rows:,} rows match, with near ties in another order",
                    lost / rows,
                    limits.mismatched,
                ),
            )


def _tolerance(values: np.ndarray, limits: Limits) -> np.ndarray:
    """Classes and indices are often stored as floats, and have to be exact all the same."""
    is_whole = values.dtype.kind != "f" or not (values % 1).any()
    return np.broadcast_to(0.25 if is_whole else local_scale(values) * limits.worst, values.shape)


def _table(columns: Sequence[np.ndarray], axis: int) -> np.ndarray:
    """[lists, rows, columns]"""
    return np.concatenate(
        [part.reshape(part.shape[0] if axis else 1, part.shape[axis], -1).astype(np.float64) for part in columns], 2
    )


def _unmatched(wanted: np.ndarray, given: np.ndarray, tolerance: np.ndarray) -> int:
    """How many expected rows have no partner. The order by score has to hold, and the last place may go either way."""
    steps = np.diff(wanted, axis=0)
    sorted_columns = [
        c
        for c in range(wanted.shape[1])
        if steps[:, c].any() and (steps[:, c].max() <= 0 or steps[:, c].min() >= 0) and (wanted[:, c] % 1).any()
    ]
    if any((np.abs(given[:, c] - wanted[:, c]) > tolerance[:, c]).any() for c in sorted_columns):
        return len(wanted)
    is_free = (np.abs(given - wanted) > tolerance).any(1)
    lost = 0
    for row in np.flatnonzero(is_free):
        near = np.flatnonzero(is_free)
        near = near[(np.abs(given[near] - wanted[row]) <= tolerance[row]).all(1)]
        if len(near):
            is_free[near[np.abs(near - row).argmin()]] = False
        else:
            lost += not any(abs(wanted[row, c] - wanted[-1, c]) <= tolerance[row, c] / 20 for c in sorted_columns)
    return lost
