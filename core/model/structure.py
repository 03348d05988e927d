"""Checks that every tensor that a graph reads is produced somewhere."""

from collections import ChainMap
from collections.abc import Iterator

import onnx

from core.errors import Refused
from core.model.walk import node_label, subgraphs

_EXPORT_AGAIN = "The fault is in the file, not in TensorRT. Export the model again, or undo the edit that broke it."


def check_connections(graph: onnx.GraphProto) -> None:
    if not graph.output:
        raise Refused("The model has no outputs.", _EXPORT_AGAIN)
    dangling = list(_dangling(graph, ChainMap()))
    if dangling:
        lines = [f"{reader} reads the tensor '{tensor}', which nothing produces." for reader, tensor, _ in dangling]
        raise Refused(lines[0], _EXPORT_AGAIN, lines[1:], [node for _, _, node in dangling if node])


def _dangling(graph: onnx.GraphProto, outer: ChainMap[str, None]) -> Iterator[tuple[str, str, str]]:
    names = ["", *(item.name for item in (*graph.input, *graph.initializer))]
    names += [sparse.values.name for sparse in graph.sparse_initializer]
    names += [name for node in graph.node for name in node.output]
    own = dict.fromkeys(names)
    known = outer.new_child(own)
    for node in graph.node:
        for name in node.input:
            if name not in own and name not in known:
                yield f"The {node.op_type} node '{node_label(node)}'", name, node_label(node)
        for inner in subgraphs(node):
            yield from _dangling(inner, known)
    for output in graph.output:
        if output.name not in known:
            yield "An output of the graph", output.name, ""
