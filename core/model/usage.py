"""Learns what each input is for from the nodes that read it."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx

from core.model.external import is_external
from core.model.inference import with_inferred_types
from core.model.interface import input_specs, tensor_spec
from core.model.tensors import Dim, TensorSpec
from core.model.walk import all_nodes, constants_of, int_attribute

_MOVES_DATA = {
    *("Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Resize", "Slice", "Split"),
    *("Squeeze", "Tile", "Transpose", "Unsqueeze"),
}
_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Min", "Max", "Floor", "Ceil"}
# The inputs through which an operator takes a shape.
_SHAPE_SLOTS = {
    "ConstantOfShape": (0,),
    "Expand": (1,),
    "OneHot": (1,),
    "Pad": (1,),
    "Range": (0, 1, 2),
    "Reshape": (1,),
    "Resize": (3,),
    "Slice": (1, 2),
    "Tile": (1,),
    "TopK": (1,),
}
_INDEXING = {"Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"}
_SEARCH_LIMIT = 200  # tensors followed from one input


@dataclass(frozen=True)
class InputUse:
    spec: TensorSpec
    index_limit: int | None = None  # it indexes a table with this many rows
    sets_shapes: bool = False  # its values decide the shape of another tensor
    takes_raw_pixels: bool = False  # the model itself scales it down from 0..255
    first_kernel: tuple[int, ...] | None = None  # the weight shape of the convolution that it enters, groups merged

    @property
    def is_integer(self) -> bool:
        return "int" in self.spec.dtype


def input_uses(model: onnx.ModelProto) -> tuple[InputUse, ...]:
    tracer = _Tracer(model)
    return tuple(map(tracer.describe, input_specs(model.graph)))


def baked_batches(graph: onnx.GraphProto) -> list[int]:
    """The first sizes of constant Reshape targets, one of which may be the batch that the model was traced at."""
    constants = constants_of(graph)
    shapes = (constants.get(node.input[1]) for node in graph.node if node.op_type == "Reshape" and len(node.input) > 1)
    firsts = (
        onnx.numpy_helper.to_array(shape).ravel()[:1].tolist() for shape in shapes if shape and not is_external(shape)
    )
    return list(dict.fromkeys(size for first in firsts for size in first if 1 < size <= 256))[:4]


class _Tracer:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._readers: dict[str, list[tuple[onnx.NodeProto, int]]] = defaultdict(list)
        self._constants = constants_of(model.graph)
        for node in all_nodes(model.graph.node):
            for slot, name in enumerate(node.input):
                self._readers[name].append((node, slot))

    def describe(self, spec: TensorSpec) -> InputUse:
        direct = list(self._uses(spec.name, _MOVES_DATA))
        derived = list(self._uses(spec.name, _MOVES_DATA | _ARITHMETIC))
        is_index = spec.dtype in ("int32", "int64")
        is_short = spec.static_shape is not None and len(spec.static_shape) <= 1 and math.prod(spec.static_shape) <= 16
        limits = [self._rows_indexed(node) for node, slot in direct if is_index and slot == 1]
        return InputUse(
            spec,
            index_limit=min(filter(None, limits), default=None),
            sets_shapes=is_index and is_short and any(slot in _SHAPE_SLOTS.get(n.op_type, ()) for n, slot in derived),
            takes_raw_pixels=any(self._scales_pixels(node, slot) for node, slot in direct),
            first_kernel=next(filter(None, (self._kernel(node) for node, slot in derived if slot == 0)), None),
        )

    def _uses(self, name: str, through: set[str]) -> Iterator[tuple[onnx.NodeProto, int]]:
        reached = [name]
        for tensor in reached:
            for node, slot in self._readers.get(tensor, ()):
                yield node, slot
                carries = slot == 0 or node.op_type == "Concat" or node.op_type in _ARITHMETIC
                if node.op_type in through and carries and len(reached) < _SEARCH_LIMIT:
                    reached += [output for output in node.output if output not in reached]

    def _rows_indexed(self, node: onnx.NodeProto) -> int | None:
        dims = self._dims(node.input[0]) if node.op_type in _INDEXING else None
        if not dims:
            return None
        if node.op_type.endswith("ND"):
            depth = (self._dims(node.input[1]) or (1,))[-1]
            indexed = dims[: depth if isinstance(depth, int) else 1]
        else:
            indexed = (dims[int_attribute(node, "axis", 0) % len(dims)],)
        return min((dim for dim in indexed if isinstance(dim, int)), default=None)

    def _scales_pixels(self, node: onnx.NodeProto, slot: int) -> bool:
        tensor = (
            self._constants.get(node.input[1 - slot])
            if node.op_type in _ARITHMETIC and slot < 2 and len(node.input) == 2
            else None
        )
        if tensor is None or is_external(tensor) or not 1 <= math.prod(tensor.dims) <= 4:
            return False
        size = float(np.abs(onnx.numpy_helper.to_array(tensor)).max())
        return (
            1 / 300 < size < 1 / 50
            if node.op_type == "Mul"
            else node.op_type in ("Div", "Sub", "Add") and 50 < size < 300
        )

    def _kernel(self, node: onnx.NodeProto) -> tuple[int, ...] | None:
        weights = self._constants.get(node.input[1]) if node.op_type == "Conv" else None
        if weights is None or len(weights.dims) < 3:
            return None
        return (weights.dims[0], weights.dims[1] * int_attribute(node, "group", 1), *weights.dims[2:])

    def _dims(self, name: str) -> tuple[Dim, ...] | None:
        return tuple(self._constants[name].dims) if name in self._constants else self._inferred.get(name)

    @functools.cached_property
    def _inferred(self) -> dict[str, tuple[Dim, ...] | None]:
        graph = with_inferred_types(self._model).graph
        return {value.name: tensor_spec(value).dims for value in (*graph.input, *graph.value_info, *graph.output)}
