"""Non-maximum suppression as a loop of fixed length, for many lists of boxes at once."""

from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit, Operand

MOST_KEPT = 2048
_GONE = -60000.0  # below any score, and still a number in FP16


def corners(e: Edit, boxes: Tensor, centred: bool) -> Tensor:
    """From [B, N, 4] in either of ONNX's forms to low corner, high corner and area: [B, N, 5]."""
    first, second = e.slice(boxes, 2, 0, 2), e.slice(boxes, 2, 2, 4)
    if centred:
        low, high = e.Sub(first, e.Mul(second, 0.5)), e.Add(first, e.Mul(second, 0.5))
    else:
        low, high = e.Min(first, second), e.Max(first, second)
    sides = e.Sub(high, low)
    return e.Concat(low, high, e.Mul(e.pick(sides, 2, 0), e.pick(sides, 2, 1)), axis=2)


def suppress(
    e: Edit, boxes: Tensor, owners: Sequence[int], scores: Tensor, limit: int, overlap: Operand, threshold: Operand
) -> Tensor:
    """The indices that each row of `scores` [L, N] keeps, best first and then -1: [L, limit].

    `boxes` comes from `corners`, and `owners` says which of its lists each row scores.
    """
    if limit > MOST_KEPT:
        raise Declined(f"it may keep more than {MOST_KEPT} boxes of a class")
    lists, count, _ = e.fixed(boxes)
    table = e.reshape(boxes, [-1, 5])
    per_row = boxes if lists == 1 else e.Gather(boxes, np.array(owners))
    columns = [e.squeeze(e.pick(per_row, 2, index), 2) for index in range(5)]
    if threshold is not None:
        scores = e.Where(e.Greater(scores, threshold), scores, _GONE)

    b = Edit(e.document, e.origin)
    ports = [b.variable(np.int64, ()), b.variable(bool, ()), b.variable(e.dtype(scores), e.fixed(scores))]
    alive = ports[2]
    best, place = b.TopK(alive, k=1, axis=1, outputs=2)
    winner = b.Gather(table, b.Add(b.squeeze(place, 1), np.array(owners) * count))
    chosen = [b.pick(winner, 1, index) for index in range(5)]
    height, width = (b.Relu(b.Sub(b.Min(columns[i + 2], chosen[i + 2]), b.Max(columns[i], chosen[i]))) for i in (0, 1))
    shared = b.Mul(height, width)
    overlaps = b.Greater(b.Div(shared, b.Sub(b.Add(columns[4], chosen[4]), shared)), overlap)
    remaining = b.Where(b.Or(overlaps, b.Equal(place, np.arange(count)[None])), _GONE, alive)
    kept = b.Where(b.Greater(best, _GONE), place, -1)
    _, picks = e.Loop(limit, None, scores, outputs=2, body=b.body(ports, [b.tensor(True), remaining, kept]))
    return e.transpose(e.reshape(picks, [limit, len(owners)]), [1, 0])
