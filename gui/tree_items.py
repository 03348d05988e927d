"""Arranges a model's outline as a tree whose branches are made when first opened."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import TypeVar

from core.model.outline import GraphOutline, ModelOutline, NodeOutline, WeightOutline
from core.model.tensors import TensorSpec
from core.units import format_bytes

_ROWS_PER_BRANCH = 500  # Qt asks about every row of a branch when it opens
_MOST_MATCHES = _ROWS_PER_BRANCH
_MOST_AT_ONCE = 5000  # more nodes or weights than this are split by position first
_DEEPEST_SCOPE = 24

_Member = TypeVar("_Member")
Subject = ModelOutline | NodeOutline | WeightOutline | TensorSpec | None


class Item:
    def __init__(
        self,
        text: str,
        note: str = "",
        subject: Subject = None,
        make_children: Callable[[], Sequence["Item"]] | None = None,
        nodes: Sequence[NodeOutline] = (),
    ) -> None:
        self.text, self.note, self.subject = text, note, subject
        self.parent: Item | None = None
        self.row = 0
        self.is_branch = make_children is not None
        self._make_children = make_children
        self._nodes = nodes  # those at or below this item, not counting their subgraphs

    @functools.cached_property
    def children(self) -> Sequence["Item"]:
        children = _paged(self._make_children()) if self._make_children else ()
        for row, child in enumerate(children):
            child.parent, child.row = self, row
        return children

    @functools.cached_property
    def _labels(self) -> set[str]:
        return _labels_in(self._nodes)

    def find(self, label: str) -> "Item | None":
        """The node with this label, opening only the branches that lead to it."""
        if isinstance(self.subject, NodeOutline) and self.subject.label == label:
            return self
        if self.parent and label not in self._labels:
            return None
        return next(filter(None, (child.find(label) for child in self.children)), None)


def model_root(outline: ModelOutline) -> Item:
    def sections() -> list[Item]:
        items = _graph_sections(outline.graph)
        if outline.functions:
            nodes = [node for _, graph in outline.functions for node in graph.nodes]
            make = functools.partial(_named_graphs, outline.functions)
            items.append(Item("Functions", str(len(outline.functions)), None, make, nodes))
        return items

    return Item("", subject=outline, make_children=sections)


def search_root(outline: ModelOutline, text: str) -> Item:
    """A flat list of what has the text in its name, operator or tensors."""
    wanted, index = text.casefold(), outline.index
    weights = (weight for graph in index.graphs for weight in graph.weights)
    matches = itertools.chain(
        (_tensor_item(spec) for spec in index.ports.values() if wanted in spec.name.casefold()),
        (_node_item(node, node.label) for node in index.containing(text)),
        (_weight_item(weight) for weight in weights if wanted in weight.spec.name.casefold()),
    )
    found = list(itertools.islice(matches, _MOST_MATCHES))
    if len(found) == _MOST_MATCHES:
        found[-1] = Item("More match; type more of the name")
    return Item("", subject=outline, make_children=lambda: found or [Item("Nothing matches")])


def describe(subject: Subject, outline: ModelOutline, types: Mapping[str, str]) -> str:
    """The text of the details pane."""
    if isinstance(subject, NodeOutline):
        lines = [subject.label, subject.operator]
        for title, names in (("Inputs", subject.inputs), ("Outputs", subject.outputs)):
            lines += [f"\n{title}"] * bool(names)
            lines += [f"  {name}  {_type_text(name, outline, types)}" for name in names if name]
        lines += ["\nAttributes"] * bool(subject.attributes)
        return "\n".join(lines + [f"  {name}: {value}" for name, value in subject.attributes])
    if isinstance(subject, WeightOutline):
        return f"{subject.spec.name}\n{subject.spec.type_text}, {format_bytes(subject.size_bytes)}\n{subject.preview}"
    if isinstance(subject, TensorSpec):
        return f"{subject.name}\n{subject.type_text}"
    opsets = ", ".join(f"{domain} {version}" for domain, version in outline.opsets.items())
    operators = ", ".join(f"{name} {count:,}" for name, count in outline.operator_counts.most_common())
    metadata = [f"{key}: {value}" for key, value in outline.metadata.items()]
    return "\n".join([f"Operators: {operators}", f"Opsets: {opsets}", f"IR version: {outline.ir_version}", *metadata])


def _type_text(name: str, outline: ModelOutline, types: Mapping[str, str]) -> str:
    spec = outline.index.weights.get(name)
    return spec.type_text if spec else types.get(name, "")


def _graph_sections(graph: GraphOutline) -> list[Item]:
    sections = [
        Item("Inputs", f"{len(graph.inputs):,}", None, lambda: [_tensor_item(spec) for spec in graph.inputs]),
        Item("Outputs", f"{len(graph.outputs):,}", None, lambda: [_tensor_item(spec) for spec in graph.outputs]),
        _scope_item("Nodes", graph.nodes, 0),
        Item("Weights", f"{len(graph.weights):,}", None, lambda: _weight_children(graph.weights)),
    ]
    return [item for item in sections if item.note != "0"]


def _named_graphs(graphs: Sequence[tuple[str, GraphOutline]]) -> list[Item]:
    return [Item(name, "graph", None, functools.partial(_graph_sections, graph), graph.nodes) for name, graph in graphs]


def _scope_item(text: str, nodes: Sequence[NodeOutline], depth: int) -> Item:
    return Item(text, f"{len(nodes):,}", None, functools.partial(_scope_children, nodes, depth), nodes)


def _scope_children(nodes: Sequence[NodeOutline], depth: int) -> list[Item]:
    if len(nodes) > _MOST_AT_ONCE:
        return [_scope_item(text, page, depth) for text, page in _pages(nodes, _MOST_AT_ONCE)]
    groups: dict[str | int, list[NodeOutline]] = defaultdict(list)
    for position, node in enumerate(nodes):
        parts = node.name_parts
        groups[parts[depth] if depth < min(len(parts) - 1, _DEEPEST_SCOPE) else position].append(node)
    return [
        _scope_item(str(scope), members, depth + 1)
        if len(members) > 1
        else _node_item(members[0], "/".join(members[0].name_parts[depth:]) if depth else members[0].label)
        for scope, members in groups.items()
    ]


def _node_item(node: NodeOutline, text: str) -> Item:
    make_children = functools.partial(_named_graphs, node.subgraphs) if node.subgraphs else None
    return Item(text, node.operator, node, make_children, (node,))


def _tensor_item(spec: TensorSpec) -> Item:
    return Item(spec.name, spec.shape_text, spec)


def _weight_children(weights: Sequence[WeightOutline]) -> list[Item]:
    if len(weights) <= _MOST_AT_ONCE:
        return list(map(_weight_item, weights))
    pages = _pages(weights, _MOST_AT_ONCE)
    return [Item(text, "", None, functools.partial(_weight_children, page)) for text, page in pages]


def _weight_item(weight: WeightOutline) -> Item:
    return Item(weight.spec.name, weight.spec.shape_text, weight)


def _paged(items: Sequence[Item]) -> Sequence[Item]:
    if len(items) <= _ROWS_PER_BRANCH:
        return items
    return [
        Item(text, "", None, functools.partial(list, page), [node for item in page for node in item._nodes])
        for text, page in _pages(items, _ROWS_PER_BRANCH)
    ]


def _pages(members: Sequence[_Member], size: int) -> Iterator[tuple[str, Sequence[_Member]]]:
    for start in range(0, len(members), size):
        page = members[start : start + size]
        yield f"{start + 1:,} to {start + len(page):,}", page


def _labels_in(nodes: Sequence[NodeOutline]) -> set[str]:
    inner = (_labels_in(graph.nodes) for node in filter(attrgetter("subgraphs"), nodes) for _, graph in node.subgraphs)
    return set(map(attrgetter("label"), nodes)).union(*inner)
