"""Narrows a failed build down to the few nodes that are enough to cause it."""

import bisect
import time
from collections.abc import Callable
from dataclasses import dataclass

import onnx
from onnx_graphsurgeon import Node

from core.repair.graph.document import Document
from core.repair.graph.nodes import needed_for, present

_PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Culprit:
    model: onnx.ModelProto
    nodes: tuple[str, ...]  # each as "label (Operator)"
    labels: tuple[str, ...]


class _OutOfTime(Exception):
    pass


def narrow_down(document: Document, fails: Callable[[onnx.ModelProto], bool]) -> Culprit | None:
    """None if no part smaller than the whole fails. After five minutes, the smallest part so far is the answer."""
    whole = needed_for(document.graph.nodes, document.graph.outputs)
    if not whole:
        return None
    smallest: tuple[list[Node], onnx.ModelProto] | None = None
    deadline = time.monotonic() + _PATIENCE_SECONDS

    def part_fails(nodes: list[Node]) -> bool:
        nonlocal smallest
        if time.monotonic() > deadline:
            raise _OutOfTime
        inside = set(map(id, nodes))
        ends = [
            output
            for node in nodes
            for output in present(node.outputs)
            if document.is_used(output) and not any(id(reader) in inside for reader in output.outputs)
        ]
        model = document.extract(nodes, ends) if ends else None
        if model is None or not fails(model):
            return False
        smallest = nodes, model
        return True

    try:
        count = 1 + bisect.bisect_left(range(1, len(whole)), True, key=lambda count: part_fails(whole[:count]))
        behind = needed_for(whole[:count], whole[count - 1].outputs)
        nodes = behind if len(behind) < count and part_fails(behind) else whole[:count]
        bisect.bisect_left(range(1, len(nodes)), True, key=lambda start: not part_fails(nodes[start:]))
    except _OutOfTime:
        pass
    if smallest is None:
        return None
    nodes, model = smallest
    labels = tuple(dict.fromkeys(map(document.label, nodes)))
    return Culprit(model, tuple(dict.fromkeys(f"{document.label(node)} ({node.op})" for node in nodes)), labels)
