"""Type and shape inference that never fails."""

import onnx

from core.model.walk import all_graphs


def with_inferred_types(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy with as much `value_info` as ONNX can work out."""
    try:
        return onnx.shape_inference.infer_shapes(model, data_prop=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ValueError):
        return copy_of(model)


def element_types(model: onnx.ModelProto) -> dict[str, int]:
    types: dict[str, int] = {}
    for graph in all_graphs(with_inferred_types(model).graph):
        types |= {v.name: v.type.tensor_type.elem_type for v in (*graph.input, *graph.value_info, *graph.output)}
        types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    return types


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy
