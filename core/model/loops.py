"""Loops that never end: those that can be seen in the graph, and those that show only when it runs."""

from collections.abc import Mapping

import numpy as np
import onnx

from core.errors import Refused
from core.model.interface import default_opset
from core.model.walk import all_graphs, all_nodes, constant_of, node_label, subgraphs

MAX_TRIPS = 1_000_000
MAX_FIXED_TRIPS = 10_000_000
GUARD_NAME = "enginesmith-endless-loop"


def check_loops(graph: onnx.GraphProto) -> None:
    if any(node.op_type == "Loop" for node in all_nodes(graph.node)):
        _check_trips(graph, _constants(graph), 1)


def guard_loops(model: onnx.ModelProto) -> None:
    """Makes each Loop whose end depends on the data fail at `MAX_TRIPS`, by reading past the end of a table."""
    loops = [node for node in all_nodes(model.graph.node) if node.op_type == "Loop"]
    if not loops or default_opset(model) < 9:  # which has no integer constants
        return
    make, constants = onnx.helper.make_node, _constants(model.graph)
    bodies = [body for node in loops for body in subgraphs(node) if _fixed_trips(node, body, constants) == 1]
    for index, body in enumerate(body for body in bodies if body.input):
        limit, table, over, read = (f"{GUARD_NAME}-{index}-{part}" for part in range(4))
        for name, value in ((limit, MAX_TRIPS), (table, [0])):
            body.node.append(
                make("Constant", [], [name], value=onnx.numpy_helper.from_array(np.array(value, np.int64)))
            )
        body.node.extend(
            [make("Div", [body.input[0].name, limit], [over]), make("Gather", [table, over], [read], read)]
        )


def _constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    constants = {tensor.name: tensor for inner in all_graphs(graph) for tensor in inner.initializer}
    return constants | {n.output[0]: tensor for n in all_nodes(graph.node) if n.output and (tensor := constant_of(n))}


def _check_trips(graph: onnx.GraphProto, constants: Mapping[str, onnx.TensorProto], outer_trips: float) -> None:
    for node in graph.node:
        for body in subgraphs(node):
            trips = outer_trips * (_fixed_trips(node, body, constants) if node.op_type == "Loop" else 1)
            if trips > MAX_FIXED_TRIPS:
                how = "never ends" if trips == np.inf else f"runs {trips:,} times; the limit is {MAX_FIXED_TRIPS:,}"
                label = node_label(node)
                raise Refused(f"The Loop node '{label}' {how}.", "Give it a trip count or a way out.", (), [label])
            _check_trips(body, constants, trips)


def _fixed_trips(loop: onnx.NodeProto, body: onnx.GraphProto, constants: Mapping[str, onnx.TensorProto]) -> float:
    """1 if the data decides."""

    def value(name: str) -> int:
        tensor = constants.get(name)
        is_number = tensor and tensor.data_type in (tensor.BOOL, tensor.INT64) and set(tensor.dims) <= {1}
        return (
            int(onnx.numpy_helper.to_array(tensor).item()) if tensor and is_number and not tensor.external_data else 0
        )

    if len(loop.input) < 2 or len(body.input) < 2 or not body.output:
        return 1
    count, starts, goes_on = loop.input[0], loop.input[1], body.output[0].name
    for node in reversed(body.node):
        if node.op_type == "Identity" and node.input and goes_on in node.output:
            goes_on = node.input[0]
    if (starts and not value(starts)) or not (goes_on == body.input[1].name or value(goes_on)):
        return 1
    return max(value(count), 1) if count else np.inf
