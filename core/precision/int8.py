"""Writes symmetric INT8 into a graph, as Q/DQ pairs in the places where TensorRT fuses them."""

import collections
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from core.model.splice import Splicer
from core.model.walk import int_attribute, node_label
from core.model.workbench import Workbench
from core.precision.flow import Flow
from core.precision.observe import BIN_CENTRES, Observations

INT8_OPSET = 13  # the first with a scale for each channel

_LEVELS = 127
_CLIPS_TRIED = np.geomspace(1, 1 / 16, 49)  # shares of a tensor's peak
_SMALLEST_SCALE = 1e-12


@dataclass(frozen=True)
class _Layer:
    weight_axis: int  # that of the output channels
    scales: np.ndarray
    # Inputs of the nodes that TensorRT merges into the layer or runs right after it, by node position and slot.
    companions: tuple[tuple[int, int], ...]


class Quantiser:
    """`layers` are the labels of the nodes that can run in INT8, and `tensors` what has to be calibrated for them."""

    def __init__(self, model: onnx.ModelProto, workbench: Workbench) -> None:
        self._model = model
        self._workbench = workbench
        self._flow = Flow(model)
        self._nodes = list(model.graph.node)
        self._readers = collections.defaultdict(list)
        for position, node in enumerate(self._nodes):
            for name in node.input:
                self._readers[name].append(position)
        self._claimed: set[int] = set()
        self._layers = {position: layer for position, node in enumerate(self._nodes) if (layer := self._layer_of(node))}
        self.layers = [node_label(self._nodes[position]) for position in self._layers]
        self.tensors = {self._nodes[position].input[slot] for position, slot in self._slots(self._layers)}
        self._scales: dict[str, np.float32] = {}

    def calibrate(self, seen: Observations) -> None:
        self._scales = {name: best_scale(seen.histograms[name], seen.peaks[name]) for name in self.tensors}

    def apply(self, labels: Collection[str]) -> onnx.ModelProto:
        splicer, chosen = Splicer(self._model, self._workbench), set(labels)
        layers = {place: layer for place, layer in self._layers.items() if node_label(self._nodes[place]) in chosen}
        slots = self._slots(layers)

        def through_int8(name: str, scale: np.ndarray | np.float32, **axis: Any) -> str:
            steps = splicer.constant(scale), splicer.constant(np.zeros_like(scale, np.int8))
            return splicer.op("DequantizeLinear", splicer.op("QuantizeLinear", name, *steps, **axis), *steps, **axis)

        for position, node in enumerate(splicer.graph.node):
            splicer.scope = f"{node_label(node)}/"
            for slot, name in enumerate(node.input):
                if (position, slot) in slots:  # a pair for each reader, which TensorRT 8 needs to fuse them
                    node.input[slot] = through_int8(name, self._scales[name])
            if layer := layers.get(position):
                kernel = self._flow.constants[node.input[1]].dims[2:]
                if kernel and all(attribute.name != "kernel_shape" for attribute in node.attribute):
                    node.attribute.append(onnx.helper.make_attribute("kernel_shape", list(kernel)))  # for TensorRT 8
                node.input[1] = through_int8(node.input[1], layer.scales, axis=layer.weight_axis)
            splicer.keep([node])
        return splicer.finish()

    @staticmethod
    def _slots(layers: dict[int, _Layer]) -> set[tuple[int, int]]:
        return {slot for position, layer in layers.items() for slot in ((position, 0), *layer.companions)}

    def _layer_of(self, node: onnx.NodeProto) -> _Layer | None:
        if node.op_type not in ("Conv", "ConvTranspose", "Gemm", "MatMul") or node.domain not in ("", "ai.onnx"):
            return None
        weights = self._flow.constants.get(node.input[1])
        if weights is None or node.input[0] not in self._flow.activations:
            return None
        is_product = node.op_type in ("Gemm", "MatMul")
        if len(weights.dims) not in ((2,) if is_product else (4, 5)):
            return None
        if node.op_type == "ConvTranspose" and int_attribute(node, "group", 1) > 1:
            return None
        axis = int(node.op_type != "Conv" and not int_attribute(node, "transB", 0))
        values = np.moveaxis(self._workbench.values(weights), axis, 0)
        scales = np.maximum(np.abs(values).reshape(len(values), -1).max(1) / _LEVELS, _SMALLEST_SCALE)
        return _Layer(axis, scales.astype(np.float32), self._companions(node) if node.op_type == "Conv" else ())

    def _companions(self, node: onnx.NodeProto) -> tuple[tuple[int, int], ...]:
        """Without a pair on the other side of a residual sum, the convolution would have to write floats."""
        found: list[tuple[int, int]] = []
        name = node.output[0]
        while len(self._readers[name]) == 1 and (position := self._readers[name][0]) not in self._claimed:
            node = self._nodes[position]
            others = [
                slot for slot, other in enumerate(node.input) if other != name and other in self._flow.activations
            ]
            if node.op_type == "Add" and others and not found:
                self._claimed.add(position)
                found.append((position, others[0]))
            elif node.op_type in ("AveragePool", "GlobalAveragePool"):
                return (*found, (position, 0))
            elif others or node.op_type not in ("Add", "BatchNormalization", "Relu"):
                break
            name = node.output[0]
        return tuple(found)


def worth_quantising(layers: Sequence[str], left_out: Collection[str]) -> list[str]:
    """The other layers, but for those in an opening stretch of which half is left out.

    The first tensors are the largest, and converting them back and forth takes longer than INT8 saves.
    """
    places = [place for place, layer in enumerate(layers, 1) if layer in left_out]
    start = max((place for count, place in enumerate(places, 1) if place <= 2 * count), default=0)
    later, every = ([layer for layer in stretch if layer not in left_out] for stretch in (layers[start:], layers))
    return later or every


def best_scale(histogram: np.ndarray, peak: float) -> np.float32:
    """The step that loses least between rounding the small values and clipping the large."""
    used = np.flatnonzero(histogram)
    sizes, counts = BIN_CENTRES[used].astype(np.float64), histogram[used]
    clips = _CLIPS_TRIED[:, None] * (peak if np.isfinite(peak) else sizes.max(initial=0))
    rounding = np.minimum(sizes**2, (clips / _LEVELS) ** 2 / 12)
    losses = (np.maximum(sizes - clips, 0) ** 2 + rounding) @ counts
    return np.float32(clips[losses.argmin(), 0] / _LEVELS if peak > _SMALLEST_SCALE else 1)
