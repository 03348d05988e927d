"""Expands an operator into the body that the ONNX standard gives it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnx_graphsurgeon as gs
from onnx_graphsurgeon import Constant, Graph, Node, Tensor, Variable

from core.model.walk import all_nodes
from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.graph.facts import type_proto
from core.repair.graph.nodes import bodies, detach, schema_of
from core.repair.graph.opsets import convert_node, differs
from core.repair.graph.prepare import Prepared


def has_body(name: str, opset: int) -> bool:
    schema: Any = schema_of(name, opset)
    return schema is not None and (schema.has_function or schema.has_context_dependent_function)


def expand(
    e: Edit,
    name: str,
    opset: int,
    inputs: Sequence[Tensor],
    attributes: Mapping[str, Any],
    outputs: Sequence[bool] = (True,),
) -> list[Tensor | None]:
    """`name` as `opset` defines it, in the document's own opset. `outputs` says which are wanted."""
    call = onnx.helper.make_node(
        name,
        [tensor.name for tensor in inputs],
        [f"output{index}" * wanted for index, wanted in enumerate(outputs)],
        **attributes,
    )
    function, version = _function(e, call, opset, inputs)
    graph = gs.import_onnx(Prepared(_as_model(function, call, opset)).model)
    given = itertools.chain(inputs, itertools.repeat(Variable.empty()))
    known = {port.name: tensor for port, tensor in zip(graph.inputs, given, strict=False)}
    _inline(e, graph, known, version)
    return [known.get(output) for output in function.output]


def _function(e: Edit, call: onnx.NodeProto, opset: int, inputs: Sequence[Tensor]) -> tuple[onnx.FunctionProto, int]:
    schema: Any = schema_of(call.op_type, opset)
    versions = schema.function_opset_versions or schema.context_dependent_function_opset_versions
    version = max((version for version in versions if version <= opset), default=min(versions))
    if schema.has_function:
        data = schema.get_function_with_opset_version(version)
    else:
        types = [type_proto(e.document.facts[tensor], {}).SerializeToString() for tensor in inputs]
        data = schema.get_context_dependent_function_with_opset_version(version, call.SerializeToString(), types)
    function = onnx.FunctionProto.FromString(data)
    if not function.node:
        raise Declined("the ONNX standard has no body for it with these inputs")
    return function, version


def _as_model(function: onnx.FunctionProto, call: onnx.NodeProto, opset: int) -> onnx.ModelProto:
    schema: Any = schema_of(call.op_type, opset)
    given = {key: item.default_value for key, item in schema.attributes.items() if item.default_value.type}
    given |= {attribute.name: attribute for attribute in call.attribute}
    for node in all_nodes(function.node):
        for attribute in [attribute for attribute in node.attribute if attribute.ref_attr_name]:
            own_name = attribute.name
            if attribute.ref_attr_name in given:
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = own_name
            else:
                node.attribute.remove(attribute)
    ports = [onnx.ValueInfoProto(name=name) for name in function.input]
    results = [onnx.ValueInfoProto(name=name) for name in function.output]
    return onnx.helper.make_model(onnx.helper.make_graph(function.node, function.name, ports, results))


def _inline(e: Edit, graph: Graph, known: dict[str, Tensor], version: int) -> None:
    for node in graph.nodes:
        inputs = [
            e.tensor(tensor.values) if isinstance(tensor, Constant) else known.get(tensor.name, tensor)
            for tensor in node.inputs
        ]
        results: Any
        if node.op == "If":
            branch = node.attrs["then_branch" if e.require(inputs[0]).all() else "else_branch"]
            _inline(e, branch, known, version)
            results = [known[port.name] for port in branch.outputs]
        elif bodies(node):
            raise Declined("its standard body is a loop")
        elif node.op == "Range":  # some bodies give it vectors, which only ONNX Runtime lets pass
            results = e.Range(*(e.reshape(tensor, []) if e.rank(tensor) else tensor for tensor in inputs))
        elif node.op == "Cast":
            dtype = onnx.helper.tensor_dtype_to_np_dtype(node.attrs["to"])
            results = e.cast(inputs[0], dtype, exact=graph.name == "DynamicQuantizeLinear")  # that body clips first
        elif node.op == "CastLike":
            results = e.cast(inputs[0], e.dtype(inputs[1]))
        else:
            call = Node(
                node.op,
                e.document.label(e.origin) if e.origin else node.op,
                node.attrs,
                inputs,
                [e.variable() for _ in node.outputs],
            )
            try:
                results = (
                    convert_node(call, e, version) if differs(call, version, e.document.opset) else e.copy(call, inputs)
                )
            finally:
                detach(call)
        known.update(
            zip(
                (output.name for output in node.outputs),
                [results] if isinstance(results, Tensor) else results,
                strict=True,
            )
        )
