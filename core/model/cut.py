"""Cuts a model at chosen tensors, to drop a head or tail that TensorRT cannot take."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import onnx

from core.errors import Refused, UsageError
from core.model.inference import copy_of, element_types, with_inferred_types
from core.model.interface import default_opset
from core.model.walk import all_nodes, node_label
from core.repair.graph.prepare import all_reads

_MOST_COMPARED = 5000  # names, in looking for one that was misspelt


def cut_model(model: onnx.ModelProto, inputs: Sequence[str], outputs: Sequence[str]) -> onnx.ModelProto:
    """`outputs`, if any, replace the model's own. `inputs` join those of its own that are still needed."""
    if not inputs and not outputs:
        return model
    graph = model.graph
    inputs = list(dict.fromkeys(inputs))
    outputs = list(dict.fromkeys(outputs)) or [port.name for port in graph.output]
    makers = {name: node for node in graph.node for name in node.output if name}
    _check_names(graph, makers, inputs, outputs)
    needed = _needed(makers, outputs, inputs)
    computed = needed.difference(inputs)
    typed = with_inferred_types(model).graph
    values = {value.name: value for value in (*typed.value_info, *typed.input, *typed.output)}

    cut = copy_of(model)
    kept = onnx.GraphProto(
        name=graph.name,
        node=[node for node in graph.node if not computed.isdisjoint(node.output)],
        initializer=[weight for weight in graph.initializer if weight.name in needed],
        sparse_initializer=[weight for weight in graph.sparse_initializer if weight.values.name in needed],
        value_info=[value for value in graph.value_info if value.name in computed and value.name not in outputs],
        input=[port for port in graph.input if port.name in computed],
    )
    kept.input.extend(_input_port(name, values, model) for name in inputs if name in needed)
    for node in kept.node:  # one that is kept for another of its outputs must not make a new input as well
        node.output[:] = [f"{name}/before_cut" if name in inputs else name for name in node.output]
    cut.graph.CopyFrom(kept)
    _declare_outputs(cut, outputs, values, {port.name for port in graph.output})
    return cut


def _check_names(
    graph: onnx.GraphProto, makers: dict[str, onnx.NodeProto], inputs: list[str], outputs: list[str]
) -> None:
    own = {port.name for port in graph.input} - {weight.name for weight in graph.initializer}
    declared = {port.name for port in graph.output}
    for name in (*inputs, *outputs):
        if name not in makers and name not in own and name not in declared:
            raise _unknown(name, graph, [*makers, *own])
    for name in outputs:
        if name in inputs or (name in own and name not in declared):
            raise UsageError(f"The model would both start and end at '{name}'.", "Choose another tensor.")
    reached = _needed(makers, outputs, ()) if inputs else set()
    for name in inputs:
        if name not in reached:
            raise UsageError(f"No output depends on '{name}'.", "Start the model at a tensor before its outputs.")


def _unknown(name: str, graph: onnx.GraphProto, tensors: list[str]) -> UsageError:
    if any(weight.name == name for weight in graph.initializer):
        return UsageError(f"'{name}' is a weight.", "Cut at a tensor that a node computes.")
    if node := next((node for node in graph.node if node.name == name and node.output), None):
        return UsageError(f"'{name}' is a node, not a tensor.", f"Use its output, '{node.output[0]}'.")
    for node in graph.node:
        if any(name in inner.output for inner in all_nodes([node])):
            return UsageError(
                f"'{name}' is inside the {node.op_type} node '{node_label(node)}'.", "Cut before or after that node."
            )
    close = difflib.get_close_matches(name[:200], tensors[-_MOST_COMPARED:], 1)
    hint = f"Did you mean '{close[0]}'?" if close else "The window's tree shows each node's tensors."
    return UsageError(f"The model has no tensor '{name}'.", hint)


def _needed(makers: dict[str, onnx.NodeProto], outputs: Sequence[str], inputs: Collection[str]) -> set[str]:
    needed, pending = {""}, list(outputs)
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            if name in makers and name not in inputs:
                pending += all_reads(makers[name])
    return needed - {""}


def _has_type(value: onnx.ValueInfoProto | None) -> bool:
    return value is not None and value.type.tensor_type.elem_type != onnx.TensorProto.UNDEFINED


def _input_port(name: str, values: dict[str, onnx.ValueInfoProto], model: onnx.ModelProto) -> onnx.ValueInfoProto:
    """Nothing is known of what a custom operator gives, but the nodes that read it may settle its type."""
    if _has_type(values.get(name)):
        return values[name]
    types = element_types(model)
    if element_type := next(filter(None, map(types.get, _same_type_as(name, model))), None):
        return onnx.helper.make_tensor_value_info(name, element_type, None)
    raise _untyped(name, "Start the model at a later tensor")


def _same_type_as(name: str, model: onnx.ModelProto) -> Iterator[str]:
    readers = defaultdict(list)
    for node in model.graph.node:
        for tensor in node.input:
            readers[tensor].append(node)
    reached, seen = [name], {name, ""}
    for tensor in reached:
        for node in readers[tensor]:
            if node.domain in ("", "ai.onnx") and onnx.defs.has(node.op_type, default_opset(model)):
                schema = onnx.defs.get_schema(node.op_type, default_opset(model))
                kinds = {
                    given: formal[min(slot, len(formal) - 1)].type_str
                    for names, formal in ((node.input, schema.inputs), (node.output, schema.outputs))
                    for slot, given in enumerate(names)
                    if formal and formal[-1].is_homogeneous
                }
                alike = [given for given, kind in kinds.items() if kind == kinds.get(tensor) and given not in seen]
                seen.update(alike)
                reached += alike
                yield from alike


def _declare_outputs(
    cut: onnx.ModelProto, outputs: list[str], values: dict[str, onnx.ValueInfoProto], declared: set[str]
) -> None:
    if not all(name in declared or _has_type(values.get(name)) for name in outputs):  # a new input's type may tell
        values = values | {v.name: v for v in with_inferred_types(cut).graph.value_info if v.name not in declared}
    for name in outputs:
        if name not in declared and not _has_type(values.get(name)):
            raise _untyped(name, "End the model before the custom operator")
        cut.graph.output.append(values[name])


def _untyped(name: str, advice: str) -> Refused:
    return Refused(
        f"The model cannot be cut at '{name}', which is not a tensor of a known type.",
        f"{advice}, or export it with that tensor's type stated.",
    )
