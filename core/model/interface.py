"""Reads tensor types and shapes out of an ONNX graph."""

import re

import onnx

from core.model.tensors import Dim, TensorSpec

_ANONYMOUS = re.compile(r"|\?|\*|-1|none|null|unknown|unk(__\d+)?|dynamic", re.IGNORECASE)
_DTYPE_NAMES = {"FLOAT": "float32", "DOUBLE": "float64"}


def dtype_name(element_type: int) -> str:
    known = element_type in onnx.TensorProto.DataType.values()
    name = onnx.TensorProto.DataType.Name(element_type) if known else "UNDEFINED"
    return _DTYPE_NAMES.get(name, name.lower())


def tensor_spec(value: onnx.ValueInfoProto) -> TensorSpec:
    kind = value.type.WhichOneof("value") or "undefined"
    if kind != "tensor_type":
        return TensorSpec(value.name, kind.removesuffix("_type"), None)
    tensor = value.type.tensor_type
    dims = tuple(map(_dim, tensor.shape.dim)) if tensor.HasField("shape") else None
    return TensorSpec(value.name, dtype_name(tensor.elem_type), dims)


def input_specs(graph: onnx.GraphProto) -> tuple[TensorSpec, ...]:
    """Old exporters list the weights among the inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return tuple(tensor_spec(value) for value in graph.input if value.name not in weights)


def output_specs(graph: onnx.GraphProto) -> tuple[TensorSpec, ...]:
    return tuple(map(tensor_spec, graph.output))


def default_opset(model: onnx.ModelProto) -> int:
    return next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)


def _dim(dim: onnx.TensorShapeProto.Dimension) -> Dim:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return None if _ANONYMOUS.fullmatch(dim.dim_param.strip()) else dim.dim_param
