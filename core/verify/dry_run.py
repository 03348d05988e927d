"""Follows a graph's shapes and integers without its arithmetic on floats, which is nearly all the cost of a run.

A tensor whose values are not followed is a blank: an array whose elements take no bytes. NumPy moves it about and
checks its bounds like any other.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from core.model.external import is_external
from core.model.walk import constants_of
from core.runner.board import memory_info

_BLANK = np.dtype("V0")
_MOST_FOLLOWED = 1 << 22  # values in one tensor
_ROOM_PER_VALUE = 64  # bytes; a run holds several tensors at once
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
_SAME_SHAPE = {
    *("Clip", "Cos", "Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Log", "LogSoftmax"),
    *("Mish", "Reciprocal", "Relu", "Sigmoid", "Sin", "Softmax", "Softplus", "Sqrt", "Tanh"),
}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "And": np.logical_and,
    "Div": lambda a, b: np.sign(a) * np.sign(b) * (abs(a) // abs(b)),
    "Equal": np.equal,
    "Greater": np.greater,
    "Less": np.less,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Pow": np.power,
    "Sub": np.subtract,
    "Where": np.where,
}


class DryRun:
    """For a model that has really run on other inputs, which shows that its types, ranks and attributes are valid."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._graph = model.graph

    def passes(self, inputs: Mapping[str, np.ndarray]) -> bool:
        """True if a real run would succeed. False if that takes a real run to tell."""
        most_values = memory_info()["MemAvailable"] // _ROOM_PER_VALUE
        try:
            with np.errstate(all="raise"):
                tensors = self._constants | {
                    name: value if value.dtype.kind in "biu" else _blank(value.shape) for name, value in inputs.items()
                }
                for operator, reads, (name, *others), attributes in self._steps:
                    result = np.asarray(_apply(operator, [tensors[read] for read in reads], attributes))
                    _require(not others and 0 < result.size <= most_values)
                    tensors[name] = result
        except (ArithmeticError, LookupError, MemoryError, TypeError, ValueError):
            return False
        return self._is_as_declared(tensors)

    def _is_as_declared(self, tensors: Mapping[str, np.ndarray]) -> bool:
        """ONNX Runtime shares buffers on the word of the declared shapes, and fails where they are stale."""
        graph, named = self._graph, dict[str, int]()
        return all(
            size == (named.setdefault(dim.dim_param, size) if dim.dim_param else dim.dim_value)
            for value in (*graph.input, *graph.value_info, *graph.output)
            if value.name in tensors
            for dim, size in zip(value.type.tensor_type.shape.dim[:], tensors[value.name].shape, strict=False)
            if dim.dim_param or dim.dim_value > 0
        )

    @functools.cached_property
    def _constants(self) -> dict[str, np.ndarray]:
        scales = {name for operator, reads, _, _ in self._steps if operator == "Resize" for name in reads[2:3]}

        def value(name: str, tensor: onnx.TensorProto) -> np.ndarray:
            if tensor.data_type in _FLOATS and name not in scales:
                return _blank(tensor.dims)
            _require(not is_external(tensor))
            return onnx.numpy_helper.to_array(tensor)

        constants = constants_of(self._graph, nested=False)
        return {"": _blank([0])} | {name: value(name, tensor) for name, tensor in constants.items()}

    @functools.cached_property
    def _steps(self) -> list[tuple[str, list[str], list[str], dict[str, Any]]]:
        return [
            (
                node.domain + node.op_type,
                node.input[:],
                node.output[:],
                {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute[:]},
            )
            for node in self._graph.node
            if node.op_type != "Constant"
        ]


def _apply(operator: str, given: list[np.ndarray], attributes: dict[str, Any]) -> Any:
    x, axis = given[0], attributes.get("axis", 0)
    if operator in _ELEMENTWISE:
        shape = np.broadcast_shapes(*(value.shape for value in given))
        if all(value.dtype.kind in "biu" for value in given) and math.prod(shape) <= _MOST_FOLLOWED:
            return _ELEMENTWISE[operator](*given)
        _require(given[-1].dtype == _BLANK or operator == "Pow")  # so that no blank holds integers, which can be 0
        _require(x.dtype == _BLANK or operator == "Where")
        return _blank(shape)
    match operator:
        case "Identity":
            return x
        case "Cast" if attributes["to"] in _FLOATS:
            return _blank(x.shape)
        case "Cast" if x.dtype != _BLANK:
            return x.astype(onnx.helper.tensor_dtype_to_np_dtype(attributes["to"]))
        case "Shape":
            return np.array(x.shape[attributes.get("start", 0) : attributes.get("end")], np.int64)
        case "Gather":
            _require(-x.shape[axis] <= given[1].min() <= given[1].max() < x.shape[axis])
            return np.take(x, given[1], axis)
        case "Concat":
            return np.concatenate(given, axis)
        case "Transpose":
            return x.transpose(attributes.get("perm"))
        case "Unsqueeze":
            return np.expand_dims(x, tuple(attributes.get("axes") or _numbers(given[1])))
        case "Squeeze":
            return x.squeeze(tuple(attributes.get("axes") or _numbers(given[1])))
        case "Flatten":
            return x.reshape(math.prod(x.shape[: attributes.get("axis", 1)]), -1)
        case "Reshape" if min(sizes := _numbers(given[1])) >= -1 and (all(sizes) or not attributes.get("allowzero")):
            return x.reshape([size or x.shape[index] for index, size in enumerate(sizes)])
        case "Expand":
            return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(_numbers(given[1]))))
        case "Slice":
            return _sliced(x, *map(_numbers, given[1:]))
        case "Range" if len(values := range(*(_numbers(value)[0] for value in given))) <= _MOST_FOLLOWED:
            return np.array(values, x.dtype)
        case "ConstantOfShape" if "value" in attributes and attributes["value"].data_type not in _FLOATS:
            return np.broadcast_to(onnx.numpy_helper.to_array(attributes["value"]).reshape(()), _numbers(x))
        case "ConstantOfShape":
            return _blank(_numbers(x))
    _require(x.dtype == _BLANK)
    return _blank(_layer_shape(operator, given, attributes))


def _layer_shape(operator: str, given: list[np.ndarray], attributes: dict[str, Any]) -> Sequence[int]:
    shape, *others = (value.shape for value in given)
    match operator:
        case _ if operator in _SAME_SHAPE and all(math.prod(other) == 1 for other in others):
            return shape
        case "LayerNormalization" if all(other == shape[attributes.get("axis", -1) :] for other in others):
            return shape
        case "BatchNormalization" if all(other == shape[1:2] for other in others):
            return shape
        case "ReduceMean" if attributes.get("keepdims", 1):
            axes = {axis % len(shape) for axis in attributes.get("axes") or _numbers(given[1])}
            return [1 if axis in axes else size for axis, size in enumerate(shape)]
        case "GlobalAveragePool":
            return (*shape[:2], *[1] * (len(shape) - 2))
        case "MatMul" if len(shape) > 1 and shape[-1] == others[0][-2]:
            return (*np.broadcast_shapes(shape[:-2], others[0][:-2]), shape[-2], others[0][-1])
        case "Gemm" if not attributes.get("transA"):
            inner, width = others[0][:: -1 if attributes.get("transB") else 1]
            _require(inner == shape[1] and np.broadcast_shapes((shape[0], width), *others[1:]) == (shape[0], width))
            return shape[0], width
        case "Conv" if shape[1] == others[0][1] * attributes.get("group", 1):
            count, _, *kernel = others[0]
            _require(others[1:] in ([], [(count,)]) and attributes.get("kernel_shape", kernel) == kernel)
            _require(count % attributes.get("group", 1) == 0)
            return shape[0], count, *_window_counts(shape[2:], kernel, attributes)
        case "ConvTranspose" if shape[1] == others[0][0] and _is_tiling(others[0][2:], attributes):
            count = others[0][1] * attributes.get("group", 1)
            _require(others[1:] in ([], [(count,)]))
            return shape[0], count, *np.multiply(shape[2:], others[0][2:])
        case "Resize" if not {"axes", "keep_aspect_ratio_policy"} & set(attributes):
            sizes = _numbers(given[3]) if len(given) > 3 else np.multiply(shape, given[2])
            _require(tuple(sizes[:2]) == shape[:2] and not np.mod(sizes, shape).any())  # whole factors never round
            return list(map(int, sizes))
        case "MaxPool" | "AveragePool":
            return *shape[:2], *_window_counts(shape[2:], attributes["kernel_shape"], attributes)
    raise LookupError(operator)


def _is_tiling(kernel: Sequence[int], attributes: dict[str, Any]) -> bool:
    """Whether the windows lie edge to edge, as in nearly every decoder."""
    plain = {"pads": [0] * 2 * len(kernel), "dilations": [1] * len(kernel), "auto_pad": b"NOTSET"}
    plain |= {"kernel_shape": list(kernel), "strides": list(kernel)}
    return "strides" in attributes and all(
        plain.get(name) == attributes[name] for name in attributes.keys() - {"group"}
    )


def _window_counts(sizes: Sequence[int], kernel: Sequence[int], attributes: dict[str, Any]) -> list[int]:
    _require(attributes.get("auto_pad", b"NOTSET") == b"NOTSET" and not attributes.get("ceil_mode"))
    rank = len(sizes)
    pads = attributes.get("pads", [0] * 2 * rank)
    strides, dilations = (attributes.get(name, [1] * rank) for name in ("strides", "dilations"))
    return [
        (sizes[axis] + sum(pads[axis::rank]) - dilations[axis] * (kernel[axis] - 1) - 1) // strides[axis] + 1
        for axis in range(rank)
    ]


def _sliced(
    x: np.ndarray, starts: list[int], ends: list[int], axes: Sequence[int] = (), steps: Sequence[int] = ()
) -> np.ndarray:
    spans = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes or range(len(starts)), starts, ends, steps or [1] * len(ends), strict=True):
        _require(step > 0)  # ONNX clamps a backward slice differently
        spans[axis] = slice(start, end, step)
    return x[tuple(spans)]


def _numbers(value: np.ndarray) -> list[int]:
    _require(value.dtype.kind == "i")
    return value.ravel().tolist()


def _blank(shape: Sequence[int]) -> np.ndarray:
    return np.empty(tuple(shape), _BLANK)


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError
