"""Holds layers to one precision, for TensorRT 8 to 10."""

from typing import Any, Dict, List

from .library import dims_of

_GOOD_IN_HALF = ("ACTIVATION", "CONVOLUTION", "DECONVOLUTION", "ELEMENTWISE", "POOLING", "SCALE")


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
        _hold(trt, layer, trt.DataType.FLOAT)
    config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)


def hold_to_half(trt: Any, network: Any, config: Any) -> None:
    """Spares the builder from timing FP32 kernels for the layers that work on pictures. Only OBEY has that effect."""
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.type.name in _GOOD_IN_HALF and len(dims_of(layer.get_output(0))) == 4:
            _hold(trt, layer, trt.DataType.HALF)
    config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)


def _outputs(layer: Any) -> List[Any]:
    return [layer.get_output(index) for index in range(layer.num_outputs)]


def _hold(trt: Any, layer: Any, precision: Any) -> None:
    floats = [
        index
        for index, tensor in enumerate(_outputs(layer))
        if tensor.dtype == trt.DataType.FLOAT and not tensor.is_shape_tensor
    ]
    if floats and layer.type.name not in ("IDENTITY", "CAST", "QUANTIZE", "DEQUANTIZE"):  # their types are their job
        layer.precision = precision
        for index in floats:
            if not layer.get_output(index).is_network_output:
                layer.set_output_type(index, precision)
