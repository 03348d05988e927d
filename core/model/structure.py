"""Checks that every tensor that a graph reads is produced somewhere, and that every weight is what it claims."""

import itertools
import math
from collections import ChainMap, Counter
from collections.abc import Container, Iterator

import onnx

from core.errors import Refused
from core.model.external import is_external
from core.model.limits import MAX_COMPUTED_VALUES
from core.model.sizes import element_bytes, stored_bytes
from core.model.tensors import format_dims
from core.model.walk import all_nodes, all_tensors, node_label, subgraphs

_MAX_RANK = 32  # numpy's; a repair may bring a tensor down to the 8 that TensorRT takes
_VALUE_FIELDS = ("float_data", "int32_data", "string_data", "int64_data", "double_data", "uint64_data")
_EXPORT_AGAIN = "The fault is in the file, not in TensorRT. Export the model again, or undo the edit that broke it."


def check_connections(graph: onnx.GraphProto) -> None:
    if not graph.output:
        raise Refused("The model has no outputs.", _EXPORT_AGAIN)
    for name, count in Counter(port.name for port in graph.input).items():
        if count > 1:
            raise Refused(f"The model has {count} inputs named '{name}'.", _EXPORT_AGAIN)
    for port in graph.input:
        if (rank := len(port.type.tensor_type.shape.dim)) > _MAX_RANK:
            raise Refused(
                f"The input {port.name} has {rank:,} dimensions, over the limit of {_MAX_RANK}.", _EXPORT_AGAIN
            )
    dangling = list(_dangling(graph, ChainMap()))
    if dangling:
        lines = [f"{reader} reads the tensor '{tensor}', which nothing produces." for reader, tensor, _ in dangling]
        raise Refused(lines[0], _EXPORT_AGAIN, lines[1:], [node for _, _, node in dangling if node])


def check_weights(model: onnx.ModelProto, apart: Container[int]) -> None:
    """The initializers whose values are `apart` are known to have them all."""
    for index, tensor in enumerate(all_tensors(model)):
        if (
            len(tensor.dims) > _MAX_RANK
            or min(tensor.dims, default=0) < 0
            or not (index in apart or _is_filled(tensor))
        ):
            shape = format_dims(tuple(tensor.dims[:_MAX_RANK]))
            raise Refused(f"The weights '{tensor.name}' do not hold the {shape} values that they claim.", _EXPORT_AGAIN)
    defaults = [attribute for function in model.functions for attribute in function.attribute_proto]
    sparse = list(_sparse_tensors(model, defaults))
    if any(math.prod(item.dims) > MAX_COMPUTED_VALUES for item in sparse):
        raise Refused(f"A sparse weight stands for more than {MAX_COMPUTED_VALUES:,} values, the limit.", _EXPORT_AGAIN)
    # Nothing checks or moves the files of these, so a library would open whatever they name.
    others = [part for item in sparse for part in (item.values, item.indices)]
    others += [tensor for attribute in defaults for tensor in (attribute.t, *attribute.tensors)]
    if any(map(is_external, others)) or any(attribute.HasField("g") or attribute.graphs for attribute in defaults):
        raise Refused(
            "The model has external data in a sparse weight, or a function whose default is a graph or external data.",
            "Export it with ordinary weights and without functions.",
        )


def _is_filled(tensor: onnx.TensorProto) -> bool:
    if is_external(tensor):
        return True
    if tensor.HasField("raw_data"):
        return len(tensor.raw_data) >= stored_bytes(tensor)
    entries = sum(len(getattr(tensor, name)) for name in _VALUE_FIELDS)
    return entries >= (stored_bytes(tensor) if 0 < element_bytes(tensor.data_type) < 1 else math.prod(tensor.dims))


def _sparse_tensors(model: onnx.ModelProto, defaults: list[onnx.AttributeProto]) -> Iterator[onnx.SparseTensorProto]:
    nodes = itertools.chain(model.graph.node, *(function.node for function in model.functions))
    yield from model.graph.sparse_initializer
    for attribute in (*defaults, *(attribute for node in all_nodes(nodes) for attribute in node.attribute[:])):
        if attribute.HasField("sparse_tensor"):
            yield attribute.sparse_tensor
        yield from attribute.sparse_tensors[:]
        for graph in (attribute.g, *attribute.graphs[:]):
            yield from graph.sparse_initializer[:]


def _dangling(graph: onnx.GraphProto, outer: ChainMap[str, None]) -> Iterator[tuple[str, str, str]]:
    names = ["", *(item.name for item in (*graph.input, *graph.initializer))]
    names += [sparse.values.name for sparse in graph.sparse_initializer]
    names += [name for node in graph.node for name in node.output[:]]
    if not all(isinstance(name, str) for name in names):  # protobuf gives bytes for what is not UTF-8
        raise Refused("The model has a tensor whose name is not valid text.", _EXPORT_AGAIN)
    own = dict.fromkeys(names)
    known = outer.new_child(own)
    for node in graph.node:
        for name in node.input[:]:
            if name not in own and name not in known:
                yield f"The {node.op_type} node '{node_label(node)}'", name, node_label(node)
        for inner in subgraphs(node):
            yield from _dangling(inner, known)
    for output in graph.output:
        if output.name not in known:
            yield "An output of the graph", output.name, ""
