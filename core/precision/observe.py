"""Runs a model on some inputs, to learn how large the values inside it get."""

import contextlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import TensorProto

from core.model.splice import Splicer
from core.model.workbench import Workbench
from core.precision.flow import Flow
from core.verify.inputs import Tensors
from core.verify.reference import Runnable

Open = Callable[[onnx.ModelProto], Runnable]

_VALUES_DRAWN = 16_384  # from each tensor in each run
# A bin is the top bits of a float32, so one pass serves any range, with 64 bins to each doubling.
_DROPPED_BITS = 17
_BINS = 0x7F800000 >> _DROPPED_BITS  # up to infinity
BIN_CENTRES = ((np.arange(_BINS, dtype=np.uint32) << _DROPPED_BITS) + (1 << _DROPPED_BITS - 1)).view(np.float32)


@dataclass
class Observations:
    peaks: dict[str, float] = field(default_factory=dict)  # the largest magnitude of each float activation
    histograms: dict[str, np.ndarray] = field(default_factory=dict)  # of magnitudes, over BIN_CENTRES


def observe(
    model: onnx.ModelProto,
    workbench: Workbench,
    open_model: Open,
    inputs: Iterable[Tensors],
    drawn: Collection[str] = (),
) -> Observations:
    """Histograms are kept for the tensors in `drawn`. Only summaries leave the model, so memory stays flat."""
    probed, peak_outputs, draw_outputs = _with_probes(model, workbench, set(drawn))
    found = Observations(dict.fromkeys(peak_outputs, 0.0), {name: np.zeros(_BINS, np.int64) for name in draw_outputs})
    if not peak_outputs:
        return found
    with contextlib.closing(open_model(probed)) as runnable:
        for batch in inputs:
            outputs = runnable.run(batch)
            for name, output in peak_outputs.items():
                found.peaks[name] = max(found.peaks[name], float(outputs[output]))
            for name, output in draw_outputs.items():
                sizes = np.abs(outputs[output][np.isfinite(outputs[output])])
                found.histograms[name] += np.bincount(sizes.view(np.uint32) >> _DROPPED_BITS, minlength=_BINS)
    return found


def _with_probes(
    model: onnx.ModelProto, workbench: Workbench, drawn: set[str]
) -> tuple[onnx.ModelProto, dict[str, str], dict[str, str]]:
    splicer, activations = Splicer(model, workbench), Flow(model).activations
    places = splicer.constant(np.sort(np.random.default_rng(0).random(_VALUES_DRAWN)))
    flat_shape, zero = splicer.constant([-1]), splicer.constant(np.zeros(1, np.float32))
    peaks, draws = {}, {}

    def probe(names: Iterable[str]) -> None:
        for name in filter(activations.__contains__, names):
            flat = splicer.op("Concat", splicer.op("Reshape", name, flat_shape), zero, axis=0)  # never empty
            peaks[name] = splicer.op("ReduceMax", splicer.op("Abs", flat), keepdims=0)
            if name in drawn:
                size = splicer.op("Cast", splicer.op("Size", flat), to=TensorProto.DOUBLE)
                indices = splicer.op("Cast", splicer.op("Mul", places, size), to=TensorProto.INT64)
                draws[name] = splicer.op("Gather", flat, indices)

    probe(port.name for port in model.graph.input)
    for node in model.graph.node:
        splicer.keep([node])
        probe(node.output)
    names = [*peaks.values(), *draws.values()]
    splicer.set_ports("output", [onnx.helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names])
    return splicer.finish(), peaks, draws
