"""Brings a model into the regular form that rules rely on, without changing what it computes."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import onnx
import onnx.inliner

from core.errors import Refused
from core.model.inference import copy_of
from core.model.walk import all_graphs, all_nodes, constant_of, node_label, subgraphs

_Node = TypeVar("_Node")


class Names:
    """Hands out names that are not taken."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def reserve(self, names: Iterable[str]) -> None:
        self._counts.update(dict.fromkeys(names, 0))

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._counts:
            self._counts[wanted] += 1
            name = f"{wanted}_{self._counts[wanted]}"
        self._counts[name] = 0
        return name


class Prepared:
    """The model with functions inlined, nodes sorted, Constant nodes as initializers, and every name used once."""

    def __init__(self, source: onnx.ModelProto) -> None:
        self.model = onnx.inliner.inline_local_functions(source) if source.functions else copy_of(source)
        self.had_functions = bool(source.functions)
        self.was_unsorted = False
        self.tensor_names, self.node_names = Names(), Names()
        self.labels: dict[str, str] = {}  # a node's name here, to its label in the user's model
        self._seen: set[str] = set()
        graph = self.model.graph
        self.tensor_names.reserve(name for node in all_nodes(graph.node) for name in (*node.input, *node.output))
        self.tensor_names.reserve(
            item.name for inner in all_graphs(graph) for item in (*inner.input, *inner.initializer)
        )
        self._regularise(graph, ChainMap(), is_main=True)

    def _regularise(self, graph: onnx.GraphProto, outer: ChainMap[str, str], is_main: bool) -> None:
        nodes = in_running_order(list(graph.node), all_reads, lambda node: node.output)
        self.was_unsorted |= any(a is not b for a, b in zip(nodes, graph.node, strict=True))
        weights = {tensor.name for tensor in graph.initializer}
        inputs = [port for port in graph.input if port.name not in weights]
        scope = outer.new_child()
        for item in (*inputs, *graph.initializer):
            item.name = self._define(item.name, scope)
        for node in nodes:
            label = node_label(node)
            node.name = self.node_names.take(label)
            self.labels[node.name] = label
            node.output[:] = [name and self._define(name, scope) for name in node.output]
        kept = []
        for node in nodes:
            node.input[:] = [scope.get(name, name) for name in node.input]
            for body in subgraphs(node):
                self._regularise(body, scope, is_main=False)
            if not _lift_constant(node, graph):
                kept.append(node)
        produced = {name for node in kept for name in node.output}
        for port in graph.output:
            port.name = scope.get(port.name, port.name)
            if port.name not in produced or not is_main:
                kept += self._own_output(port, produced, graph, is_main)
        custom = {name for node in kept if node.domain not in ("", "ai.onnx") for name in node.output}
        rest = onnx.GraphProto(node=kept, input=inputs, value_info=[v for v in graph.value_info if v.name in custom])
        for field in ("node", "input", "value_info"):  # stored shapes are often stale, so they are worked out again
            graph.ClearField(field)
        graph.MergeFrom(rest)

    def _own_output(
        self, port: onnx.ValueInfoProto, produced: set[str], graph: onnx.GraphProto, is_main: bool
    ) -> list[onnx.NodeProto]:
        """Makes an output that is really an input, a constant or another output come from a node of its own."""
        source = port.name
        if not is_main and source in produced:
            produced.remove(source)
            return []
        if not is_main:
            port.name = self.tensor_names.take(source)
        elif weight := next((tensor for tensor in graph.initializer if tensor.name == source), None):
            weight.name = source = self.tensor_names.take(source)
        else:
            return []
        return [onnx.helper.make_node("Identity", [source], [port.name], self.node_names.take(port.name))]

    def _define(self, name: str, scope: ChainMap[str, str]) -> str:
        scope[name] = self.tensor_names.take(name) if name in self._seen else name
        self._seen.add(name)
        return scope[name]


def in_running_order(
    nodes: list[_Node], needs: Callable[[_Node], Iterable[str]], makes: Callable[[_Node], Iterable[str]]
) -> list[_Node]:
    """Moves nodes only where they have to move."""
    maker = {name: index for index, node in enumerate(nodes) for name in makes(node) if name}
    order: dict[int, None] = {}
    opened: set[int] = set()
    stack = list(reversed(range(len(nodes))))
    while stack:
        index = stack[-1]
        waiting = (
            [] if index in order else [maker[n] for n in needs(nodes[index]) if n in maker and maker[n] not in order]
        )
        if not waiting:
            order[stack.pop()] = None
        elif index in opened:
            name = next(iter(makes(nodes[index])))
            raise Refused(
                f"The tensor '{name}' depends on itself.", "The fault is in the file. Export the model again."
            )
        else:
            opened.add(index)
            stack += waiting
    return [nodes[index] for index in order]


def all_reads(node: onnx.NodeProto) -> Sequence[str]:
    names = list(node.input)
    for body in subgraphs(node):
        own = {item.name for item in (*body.input, *body.initializer)} | {
            n for inner in body.node for n in inner.output
        }
        used = [name for inner in body.node for name in all_reads(inner)] + [port.name for port in body.output]
        names += [name for name in used if name not in own]
    return names


def _lift_constant(node: onnx.NodeProto, graph: onnx.GraphProto) -> bool:
    tensor = constant_of(node)
    if tensor is not None:
        graph.initializer.append(tensor)
        graph.initializer[-1].name = node.output[0]
    return tensor is not None
