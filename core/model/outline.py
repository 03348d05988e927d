"""A model's structure as plain data, for display."""

import functools
import pickle
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from core.model.index import NodeIndex
from core.model.tensors import TensorSpec
from core.units import count_of, format_bytes

_PAGE = 1000


class NodeOutline(NamedTuple):
    """A tuple, because a model can have 100,000 of these and they cross between processes."""

    label: str
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: tuple[tuple[str, str], ...]
    subgraphs: tuple[tuple[str, "GraphOutline"], ...]

    @property
    def name_parts(self) -> list[str]:
        """Its scopes and then its own name, which exporters separate with slashes or dots."""
        parts = self.label.split("/") if "/" in self.label else re.split(r"\.(?!\d+$)", self.label)
        return [part for part in parts if part]


class WeightOutline(NamedTuple):
    spec: TensorSpec
    size_bytes: int
    preview: str


@dataclass(frozen=True)
class GraphOutline:
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    nodes: tuple[NodeOutline, ...]
    weights: tuple[WeightOutline, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain tuples pickle several times as fast, and between pages the window's own thread can run."""
        pages = (self.nodes[start : start + _PAGE] for start in range(0, len(self.nodes), _PAGE))
        return _unpickle_graph, (
            self.inputs,
            self.outputs,
            [pickle.dumps(list(map(tuple, page))) for page in pages],
            self.weights,
        )

    def all_graphs(self) -> Iterator["GraphOutline"]:
        yield self
        for node in self.nodes:
            for _, graph in node.subgraphs:
                yield from graph.all_graphs()


def _unpickle_graph(inputs: Any, outputs: Any, pages: list[bytes], weights: Any) -> GraphOutline:
    rows = (row for page in pages for row in pickle.loads(page))
    return GraphOutline(inputs, outputs, tuple(tuple.__new__(NodeOutline, row) for row in rows), weights)


@dataclass(frozen=True)
class TensorTypes:
    """An event. Inference is slow on a large model, so its result can follow the outline."""

    by_name: dict[str, str]


@dataclass(frozen=True)
class ModelOutline:
    path: Path
    size_bytes: int
    producer: str
    ir_version: int
    opsets: dict[str, int]
    metadata: dict[str, str]
    parameters: int
    graph: GraphOutline
    functions: tuple[tuple[str, GraphOutline], ...] = ()
    tensor_types: dict[str, str] = field(default_factory=dict)

    @functools.cached_property
    def index(self) -> NodeIndex:
        graphs = (self.graph, *(graph for _, graph in self.functions))
        return NodeIndex(inner for graph in graphs for inner in graph.all_graphs())

    @functools.cached_property
    def operator_counts(self) -> Counter[str]:
        return Counter(node.operator for graph in self.graph.all_graphs() for node in graph.nodes)

    @property
    def summary(self) -> str:
        facts = [
            format_bytes(self.size_bytes),
            count_of(self.operator_counts.total(), "node"),
            count_of(self.parameters, "parameter"),
            f"opset {self.opsets.get('ai.onnx', '?')}",
            self.producer,
        ]
        return " · ".join(filter(None, facts))

    def overview(self) -> dict[str, object]:
        """Everything but the nodes and weights themselves."""
        names = ("path", "size_bytes", "producer", "ir_version", "opsets", "metadata", "parameters")
        return {name: getattr(self, name) for name in names} | {
            "inputs": self.graph.inputs,
            "outputs": self.graph.outputs,
            "operators": dict(self.operator_counts.most_common()),
        }
