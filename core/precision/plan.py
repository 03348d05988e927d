"""Which precision each part of a model runs in, and how each TensorRT is told."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import onnx

from core.events import Note
from core.model.walk import all_nodes, cast_types, node_label
from core.model.workbench import Workbench
from core.precision.half import to_half
from core.settings import Precision
from core.units import count_of, some_of

_SHORT_TYPES = {Precision.FP16: onnx.TensorProto.FLOAT16, Precision.BF16: onnx.TensorProto.BFLOAT16}
_FLAGS = {Precision.FP32: [], Precision.FP16: ["FP16"], Precision.BF16: ["BF16"], Precision.INT8: ["INT8", "FP16"]}


@dataclass(frozen=True)
class Plan:
    precision: Precision
    model: onnx.ModelProto  # with any Q/DQ pairs in it
    keep_float: tuple[str, ...] = ()  # nodes that stay in FP32 for accuracy
    left_out: tuple[str, ...] = ()  # layers that could run in INT8, but cost too much accuracy
    calibration: Path | None = None  # batches for TensorRT's own calibrator, in place of Q/DQ pairs
    always_float: tuple[str, ...] = ()  # nodes of our own that need FP32

    def notes(self, as_written: Callable[[Iterable[str]], tuple[str, ...]]) -> Iterator[Note]:
        """`as_written` turns labels into those of the user's model."""
        if kept := as_written(self.keep_float):
            total = len(as_written(map(node_label, self.model.graph.node)))
            yield Note(f"Kept in FP32, {len(kept)} of {total:,} nodes: {some_of(kept, 8)}.")
        if left_out := as_written(self.left_out):
            yield Note(f"Left out of INT8 for accuracy, {count_of(len(left_out), 'layer')}: {some_of(left_out, 8)}.")

    def typed_model(self, workbench: Workbench) -> onnx.ModelProto:
        """For TensorRT 11 and RTX, and for saving."""
        if self.precision not in _SHORT_TYPES:
            return self.model
        return to_half(self.model, workbench, (*self.keep_float, *self.always_float), _SHORT_TYPES[self.precision])

    def flags(self) -> list[str]:
        """For TensorRT 8 to 10."""
        is_quantised = any(node.op_type.endswith("uantizeLinear") for node in all_nodes(self.model.graph.node))
        return sorted({*_FLAGS[self.precision], *self._flags_for_casts(), *["INT8"] * is_quantised})

    def constraints(self) -> dict[str, bool]:
        """For TensorRT 8 to 10: each node's outputs, with whether that node stays in FP32."""
        nodes, kept = self.model.graph.node, {*self.keep_float, *self.always_float}
        if self.precision is Precision.FP32 and self._flags_for_casts():  # a flag would free every float32 layer too
            kept = set(map(node_label, nodes))
        return {name: node_label(node) in kept for node in nodes for name in node.output if kept}

    def _flags_for_casts(self) -> list[str]:
        """The builder refuses a Cast to a type whose flag is off."""
        types = cast_types(self.model)
        return [_FLAGS[precision][0] for precision, kind in _SHORT_TYPES.items() if kind in types]
