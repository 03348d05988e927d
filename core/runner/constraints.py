"""Holds layers to FP32, for TensorRT 8 to 10."""

from typing import Any, Dict, List


def constrain(trt: Any, network: Any, config: Any, tensors: Dict[str, bool]) -> None:
    """`tensors` has every output of every ONNX node, with whether that node is held.

    The parser makes a node's layers one after another, and names the last one's output as the model does.
    """
    held: List[Any] = []
    pending: List[Any] = []
    for layer in map(network.get_layer, range(network.num_layers)):
        pending.append(layer)
        named = [tensor.name for tensor in _outputs(layer) if tensor.name in tensors]
        if named:
            held += pending if tensors[named[0]] else []
            pending = []
    for layer in held:
        _hold(trt, layer)
    config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)


def _outputs(layer: Any) -> List[Any]:
    return [layer.get_output(index) for index in range(layer.num_outputs)]


def _hold(trt: Any, layer: Any) -> None:
    floats = [
        index
        for index, tensor in enumerate(_outputs(layer))
        if tensor.dtype == trt.DataType.FLOAT and not tensor.is_shape_tensor
    ]
    if floats and layer.type.name not in ("IDENTITY", "CAST", "QUANTIZE", "DEQUANTIZE"):  # their types are their job
        layer.precision = trt.DataType.FLOAT
        for index in floats:
            if not layer.get_output(index).is_network_output:
                layer.set_output_type(index, trt.DataType.FLOAT)
