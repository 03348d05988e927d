"""Walks an ONNX model, subgraphs and functions included."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx

RANDOM_OPERATORS = frozenset(
    ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
)
_CONSTANT_TYPES = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute[:]:  # slices are much quicker than iterating
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs[:]


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from all_graphs(inner)


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for inner in subgraphs(node):
            yield from all_nodes(inner.node)


def all_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    """Every stored tensor: initializers, and the values of Constant nodes."""
    yield from model.graph.initializer
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        yield from _tensors_in(nodes)


def _tensors_in(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for node in nodes:
        if attributes := node.attribute[:]:
            for attribute in attributes:
                if attribute.HasField("t"):
                    yield attribute.t
                yield from attribute.tensors[:]
            bodies = list(subgraphs(node))
            for inner in bodies:
                yield from inner.initializer
            for inner in bodies:
                yield from _tensors_in(inner.node)


def node_label(node: onnx.NodeProto) -> str:
    """Many exporters leave nodes unnamed; the first output is then what identifies one."""
    return node.name or next((name for name in node.output if name), node.op_type)


def constant_of(node: onnx.NodeProto) -> onnx.TensorProto | None:
    """The value of a Constant node, in any of its spellings."""
    if node.op_type != "Constant" or node.domain not in ("", "ai.onnx") or len(node.attribute) != 1:
        return None
    attribute = node.attribute[0]
    if attribute.name in _CONSTANT_TYPES:
        values = onnx.helper.get_attribute_value(attribute)
        return onnx.numpy_helper.from_array(np.array(values, _CONSTANT_TYPES[attribute.name]))
    return attribute.t if attribute.name == "value" else None


def constants_of(graph: onnx.GraphProto, nested: bool = True) -> dict[str, onnx.TensorProto]:
    graphs = list(all_graphs(graph)) if nested else [graph]
    constants = {tensor.name: tensor for inner in graphs for tensor in inner.initializer}
    nodes = (node for inner in graphs for node in inner.node if node.op_type == "Constant")
    return constants | {node.output[0]: tensor for node in nodes if (tensor := constant_of(node))}


def int_attribute(node: onnx.NodeProto, name: str, default: int) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), default)


def cast_types(model: onnx.ModelProto) -> set[int]:
    """The element types that it casts to."""
    return {int_attribute(node, "to", 0) for node in all_nodes(model.graph.node) if node.op_type == "Cast"}
