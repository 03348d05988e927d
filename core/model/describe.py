"""Makes the outline of a model."""

import math
from pathlib import Path

import onnx

from core.model.external import is_external
from core.model.index import NodeIndex
from core.model.inference import with_inferred_types
from core.model.interface import dtype_name, input_specs, output_specs, tensor_spec
from core.model.outline import GraphOutline, ModelOutline, NodeOutline, TensorTypes, WeightOutline
from core.model.tensors import TensorSpec
from core.model.walk import all_graphs, all_tensors, node_label

_PREVIEW_VALUES = 16
_TEXT_LIMIT = 300


def describe_model(model: onnx.ModelProto, files: tuple[Path, ...], with_types: bool = True) -> ModelOutline:
    """`files` is the model's own file, then those of its weights."""
    return ModelOutline(
        path=files[0],
        size_bytes=sum(file.stat().st_size for file in files),
        producer=f"{model.producer_name} {model.producer_version}".strip(),
        ir_version=model.ir_version,
        opsets={entry.domain or "ai.onnx": entry.version for entry in model.opset_import},
        metadata={entry.key: entry.value[:_TEXT_LIMIT] for entry in model.metadata_props},
        parameters=sum(math.prod(tensor.dims) for tensor in all_tensors(model)),
        graph=_graph(model.graph),
        functions=tuple(
            (function.name, GraphOutline((), (), tuple(map(_node, function.node)), ())) for function in model.functions
        ),
        tensor_types=tensor_types(model).by_name if with_types else {},
    )


def tensor_types(model: onnx.ModelProto) -> TensorTypes:
    texts: dict[bytes, str] = {}  # a model has few different types
    by_name = {}
    for graph in all_graphs(with_inferred_types(model).graph):
        for value in (*graph.input, *graph.value_info, *graph.output):
            if (key := value.type.SerializeToString()) not in texts:
                texts[key] = tensor_spec(value).type_text
            by_name[value.name] = texts[key]
    return TensorTypes(by_name)


def index_of(model: onnx.ModelProto) -> NodeIndex:
    return NodeIndex(_graph(model.graph).all_graphs())


def _graph(graph: onnx.GraphProto) -> GraphOutline:
    nodes, weights = tuple(map(_node, graph.node)), tuple(map(_weight, graph.initializer))
    return GraphOutline(input_specs(graph), output_specs(graph), nodes, weights)


def _node(node: onnx.NodeProto) -> NodeOutline:
    attributes = node.attribute[:]  # slices are much quicker than iterating
    return NodeOutline(
        node_label(node),
        node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}",
        tuple(node.input[:]),
        tuple(node.output[:]),
        tuple((item.name, _attribute_text(item)) for item in attributes if not item.HasField("g"))
        if attributes
        else (),
        tuple((item.name, _graph(item.g)) for item in attributes if item.HasField("g")) if attributes else (),
    )


def _weight(tensor: onnx.TensorProto) -> WeightOutline:
    spec = TensorSpec(tensor.name, dtype_name(tensor.data_type), tuple(tensor.dims))
    count = math.prod(tensor.dims)
    try:
        size = count * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        is_short = count <= _PREVIEW_VALUES and not is_external(tensor)
        values = onnx.numpy_helper.to_array(tensor).ravel().tolist() if is_short else []
    except (KeyError, TypeError, ValueError):  # a damaged tensor is still worth listing
        size, values = 0, []
    return WeightOutline(spec, size, ", ".join(map(_value_text, values))[:_TEXT_LIMIT])


def _attribute_text(attribute: onnx.AttributeProto) -> str:
    if attribute.ref_attr_name:
        return f"the function's {attribute.ref_attr_name}"
    if attribute.HasField("t"):
        weight = _weight(attribute.t)
        return f"{weight.spec.type_text}  {weight.preview}".strip()
    value = onnx.helper.get_attribute_value(attribute)
    values = value[: _PREVIEW_VALUES * 4] if isinstance(value, list) else [value]
    return ", ".join(map(_value_text, values))[:_TEXT_LIMIT]


def _value_text(value: object) -> str:
    if isinstance(value, bytes):
        return value[:_TEXT_LIMIT].decode(errors="replace")
    return f"{value:.6g}" if isinstance(value, float) else str(value)
