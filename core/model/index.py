"""Looks up the nodes of an outline by name, by tensor and by any text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from core.model.outline import GraphOutline, NodeOutline

UNNAMED = "node_of_"  # TensorRT's parser calls a node with no name this, and then its first output

_WORD = re.compile(r"""[^\s,\[\](){}'"+=]+""")
_NUMBER = re.compile(r"[\d.]+")


class NodeIndex:
    """Takes a while for a large model, so the window has it made off its own thread."""

    def __init__(self, graphs: Iterable[GraphOutline]) -> None:
        self.graphs = list(graphs)
        self.nodes = [node for graph in self.graphs for node in graph.nodes]
        self.by_label = {node.label: node for node in reversed(self.nodes)}
        self.makers = {name: node for node in self.nodes for name in node.outputs if name}
        self.weights = {weight.spec.name: weight.spec for graph in self.graphs for weight in graph.weights}
        self.ports = {spec.name: spec for graph in self.graphs for spec in (*graph.inputs, *graph.outputs)}
        self._texts = ["\n".join((node.label, node.operator, *node.outputs)).casefold() for node in self.nodes]
        # Most tensors have one reader, and a list for each would slow every garbage collection.
        self._first_reader: dict[str, NodeOutline] = {}
        self._other_readers: dict[str, list[NodeOutline]] = {}
        for node in self.nodes:
            for name in node.inputs:
                if self._first_reader.setdefault(name, node) is not node:
                    self._other_readers.setdefault(name, []).append(node)

    def readers(self, tensor: str) -> list[NodeOutline]:
        first = self._first_reader.get(tensor) if tensor else None
        return [first, *self._other_readers.get(tensor, ())] if first else []

    def node(self, name: str) -> NodeOutline | None:
        """Old parsers name a node by its output, and an input stands for the first node that reads it."""
        return self.by_label.get(name) or self.makers.get(name) or self._first_reader.get(name)

    def containing(self, text: str) -> Iterator[NodeOutline]:
        wanted = text.casefold()
        return (node for node, found in zip(self.nodes, self._texts, strict=True) if wanted in found)

    def named_in(self, line: str) -> Iterator[tuple[int, int, str]]:
        """Where a line of a log names a node, and its label. A plain word or number counts only if set off."""
        for match in _WORD.finditer(line):
            start, word = match.start(), match[0]
            name = word if word in self.by_label or word in self.makers else word.rstrip(".:")
            known = name if name in self.by_label else name.removeprefix(UNNAMED)
            if (known in self.by_label or known in self.makers) and (node := self.node(known)):
                is_plain = name.isalpha() or _NUMBER.fullmatch(name)
                if not is_plain or line.endswith(("'", '"', "node: ", "name: ", "Runner: ", "Node - "), 0, start):
                    yield start, start + len(name), node.label
