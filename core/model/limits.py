"""Refuses a small file that would take endless time or memory, before anything tries to unfold it."""

import math
from collections.abc import Iterable

import onnx
import onnx.inliner

from core.errors import Refused
from core.model.loops import check_loops
from core.model.sizes import element_bytes
from core.model.tensors import format_dims
from core.model.walk import all_graphs, all_nodes, all_tensors, constant_of, node_label, subgraphs
from core.units import format_bytes

MAX_NESTING = 12  # subgraphs within subgraphs
MAX_CALL_DEPTH = 50
MAX_NODES = 1_000_000  # with every function call written out
MAX_VALUES = 1 << 33  # in a tensor between two nodes
MAX_COMPUTED_VALUES = 1 << 28  # in a constant that the graph computes, unless the model stores as many
MAX_COMPUTED_LIST = 1 << 24  # the same in one dimension, where shape inference spells out each value
MAX_COMPUTED_BYTES = 4 << 30  # in all such constants, beyond a few copies of the weights

_WEIGHT_COPIES = 16
_SHAPE_VALUES = 64  # a longer tensor is not a shape, so inference needs only its type


def check_limits(model: onnx.ModelProto) -> None:
    _Unfolding(model).measure(model.graph.node, 0, ())
    outline = _without_weights(model)
    try:
        outline = onnx.inliner.inline_local_functions(outline) if outline.functions else outline
        outline = onnx.shape_inference.infer_shapes(outline)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ValueError):
        pass  # a later stage explains what is wrong with it
    check_loops(outline.graph)
    _check_sizes(outline.graph, model)


def too_deep() -> Refused:
    return Refused(
        f"The model nests loops and branches more than {MAX_NESTING} deep, which is the limit.",
        "Export it with simpler control flow.",
    )


class _Unfolding:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._functions = {(item.domain, item.name, item.overload): item for item in model.functions}
        self._sizes: dict[object, int] = {}

    def measure(self, nodes: Iterable[onnx.NodeProto], depth: int, calls: tuple[object, ...]) -> int:
        if depth > MAX_NESTING:
            raise too_deep()
        total = 0
        for node in nodes:
            total += 1
            for inner in subgraphs(node):
                total += self.measure(inner.node, depth + 1, calls)
            if self._functions and (key := (node.domain, node.op_type, node.overload)) in self._functions:
                if key in calls or len(calls) >= MAX_CALL_DEPTH:
                    how = "calls itself" if key in calls else f"is over the limit of {MAX_CALL_DEPTH} calls deep"
                    raise Refused(f"The model's function {node.op_type} {how}.", "Export it without functions.")
                if (key, depth) not in self._sizes:
                    self._sizes[key, depth] = self.measure(self._functions[key].node, depth, (*calls, key))
                total += self._sizes[key, depth]
            if total > MAX_NODES:
                raise Refused(
                    f"Written out in full, the model has more than {MAX_NODES:,} nodes, which is the limit.",
                    "Export a smaller model, or one that keeps its loops as loops.",
                )
        return total


def _without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Large weights become inputs. The shapes that the file declares for other tensors are often stale, so they go."""
    outline = onnx.ModelProto(ir_version=max(model.ir_version, 4))
    outline.opset_import.extend(model.opset_import)
    outline.functions.extend(model.functions)
    graph, weights = outline.graph, {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if (tensor := constant_of(node)) is not None and node.output:
            weights[node.output[0]] = tensor
        else:
            graph.node.append(node)
    graph.input.extend(port for port in model.graph.input if port.name not in weights)
    for name, tensor in weights.items():
        if math.prod(tensor.dims) <= _SHAPE_VALUES and not tensor.external_data:
            graph.initializer.append(tensor)
            graph.initializer[-1].name = name
        else:
            graph.input.append(onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
    return outline


def _check_sizes(graph: onnx.GraphProto, model: onnx.ModelProto) -> None:
    graphs = list(all_graphs(graph))
    types = {value.name: value.type.SerializeToString() for inner in graphs for value in inner.value_info}
    sizes = {kind: _dims_and_width(kind) for kind in set(types.values())}  # a model has few different types
    given = {port.name for port in model.graph.input} - {tensor.name for tensor in model.graph.initializer}
    constants = {"", *(tensor.name for inner in graphs for tensor in inner.initializer)}
    constants |= {port.name for port in graph.input} - given
    stored = sum(math.prod(tensor.dims) for tensor in all_tensors(model))
    budget, computed = MAX_COMPUTED_BYTES + _WEIGHT_COPIES * 4 * stored, 0.0
    for node in all_nodes(graph.node):
        is_constant = node.op_type in ("Shape", "Size") or (
            constants.issuperset(node.input[:]) and not any(subgraphs(node))
        )
        if is_constant:
            constants.update(node.output)
        for name in filter(types.__contains__, node.output[:]):
            dims, width = sizes[types[name]]
            count, limit = math.prod(dims), MAX_VALUES
            if is_constant:
                limit = max(MAX_COMPUTED_LIST if len(dims) == 1 else MAX_COMPUTED_VALUES, stored)
                computed += count * width
            if count > limit:
                kind = "constant" if is_constant else "tensor"
                raise _too_large(node, f"a {kind} of {format_dims(dims)}, over the limit of {limit:,} values")
            if computed > budget:
                raise _too_large(node, f"one constant too many: together they pass {format_bytes(budget)}, the limit")


def _dims_and_width(kind: bytes) -> tuple[list[int], float]:
    """An open size counts as 1."""
    tensor = onnx.TypeProto.FromString(kind).tensor_type
    return [max(dim.dim_value, 1) for dim in tensor.shape.dim], element_bytes(tensor.elem_type)


def _too_large(node: onnx.NodeProto, what: str) -> Refused:
    label = node_label(node)
    return Refused(
        f"The {node.op_type} node '{label}' makes {what}.", "Export the model at a smaller size.", (), [label]
    )
