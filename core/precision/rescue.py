"""Finds the nodes that have to stay in FP32 for the rest of a model to run in FP16."""

from collections.abc import Collection, Mapping

import onnx
from onnx import TensorProto

from core.model.splice import Splicer
from core.model.walk import all_nodes, node_label
from core.model.workbench import Workbench
from core.precision.flow import Flow
from core.precision.half import HALF_MAX, STAY_FLOAT, fits_half
from core.repair.rules.integer_products import IntegerProducts

_HEADROOM = 2  # for inputs that were not seen
_SMALLEST_NORMAL = 2.0**-14  # below it FP16 loses digits
# A kernel may sum or square inside these, where no tensor shows it.
_ACCUMULATING = ("Reduce", "Normalization", "Softmax", "AveragePool", "Einsum", "CumSum")


def out_of_range(
    model: onnx.ModelProto, workbench: Workbench, peaks: Mapping[str, float], besides: Collection[str]
) -> list[str]:
    """The nodes that read or write values too large or too small for FP16."""
    flow = Flow(model)
    unfit = {name for name, peak in peaks.items() if peak > HALF_MAX / _HEADROOM or 0 < peak < _SMALLEST_NORMAL}
    unfit |= {
        name
        for name in flow.floats.intersection(flow.constants)
        if not fits_half(workbench.values(flow.constants[name]))
    }
    nodes = (node for node in model.graph.node if flow.computes(node) and node_label(node) not in besides)
    return [node_label(node) for node in nodes if unfit.intersection([*node.input, *node.output])]


def sums_integers(model: onnx.ModelProto) -> bool:
    """Whether it adds up products of 8-bit integers, of which three are enough to pass FP16's range."""
    kinds = {name.rpartition(".")[2] for name in IntegerProducts.operators}
    return any(node.op_type in kinds for node in all_nodes(model.graph.node))


def accumulating(model: onnx.ModelProto) -> list[str]:
    return [node_label(node) for node in model.graph.node if any(word in node.op_type for word in _ACCUMULATING)]


class Rounding:
    """Imitates FP16. ONNX Runtime computes FP16 graphs in FP32, so the rounding is spelled out with casts."""

    def __init__(self, model: onnx.ModelProto, workbench: Workbench) -> None:
        self._model = model
        self._workbench = workbench
        self._flow = Flow(model)
        nodes = filter(self._flow.computes, model.graph.node)
        self.nodes = [node_label(node) for node in nodes if node.op_type not in STAY_FLOAT]

    def apply(self, labels: Collection[str]) -> onnx.ModelProto:
        splicer, floats, chosen = Splicer(self._model, self._workbench), self._flow.floats, set(labels)
        rounded: dict[str, str] = {}

        def through_half(name: str, into: str = "") -> str:
            short = splicer.op("Cast", name, to=TensorProto.FLOAT16)
            return splicer.op("Cast", short, into=into, to=TensorProto.FLOAT)

        for node in splicer.graph.node:
            if node_label(node) not in chosen:
                splicer.keep([node])
                continue
            for slot, name in enumerate(node.input[: 1 if node.op_type == "Resize" else None]):
                if name in floats:
                    node.input[slot] = rounded[name] = rounded.get(name) or through_half(name)
            splicer.keep([node])
            for slot, name in enumerate(node.output):
                if name in floats:
                    node.output[slot] = splicer.name(name)
                    rounded[name] = through_half(node.output[slot], into=name)
        return splicer.finish()
