"""Writes FP16 or BF16 into a graph, for TensorRT versions that take precision from tensor types alone."""

import functools
from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto

from core.model.interface import default_opset, dtype_name
from core.model.splice import Splicer, names_read
from core.model.walk import node_label, subgraphs
from core.model.workbench import Workbench
from core.precision.flow import Flow

HALF_MAX = 65504.0

# These set their own output type, compute sizes, or need more digits than FP16 has.
STAY_FLOAT = {
    *("Cast", "CastLike", "Constant", "ConstantOfShape", "CumSum", "DequantizeLinear", "EyeLike", "NonMaxSuppression"),
    *("NonZero", "OneHot", "QuantizeLinear", "Range", "RoiAlign", "Shape", "Size", "Upsample"),
}


def to_half(
    model: onnx.ModelProto, workbench: Workbench, keep_float: Collection[str] = (), kind: int = TensorProto.FLOAT16
) -> onnx.ModelProto:
    """A copy that computes in `kind`, but for the nodes in `keep_float`. Inputs and outputs keep their types."""
    return _Converter(model, workbench, set(keep_float), kind).convert()


def fits_half(values: np.ndarray) -> bool:
    sizes = np.abs(values)
    peak = float(sizes[np.isfinite(sizes)].max(initial=0))
    return peak <= HALF_MAX and not 0 < peak < 1e-6  # an epsilon that would vanish


class _Converter:
    """Each short tensor is a twin of a float32 one. Whichever of the two a reader wants is made on first demand."""

    def __init__(self, model: onnx.ModelProto, workbench: Workbench, keep_float: Collection[str], kind: int) -> None:
        self._splicer = Splicer(model, workbench)
        self._flow = Flow(model)
        self._opset = default_opset(model)
        self._workbench = workbench
        self._keep_float = keep_float
        self._kind = kind
        self._twins: dict[str, str] = {}
        self._only_half: set[str] = set()

    def convert(self) -> onnx.ModelProto:
        graph = self._splicer.graph
        for node in list(graph.node):
            slots = self._half_slots(node)
            for slot, name in enumerate(names_read(node)):
                if slot in slots or (node.op_type in ("Shape", "Size") and name in self._only_half):
                    node.input[slot] = self._half(name)
                else:
                    self._need_float(name)
            for slot, name in enumerate(node.output):
                if slots and name in self._flow.floats:
                    node.output[slot] = self._twins[name] = self._splicer.name(f"{name}_half")
                    self._only_half.add(name)
            self._splicer.keep([node])
        for output in graph.output:
            self._need_float(output.name)
        return self._splicer.finish()

    def _half_slots(self, node: onnx.NodeProto) -> set[int]:
        """The inputs to give in the short type; none if the node stays as it is."""
        floats = self._flow.floats
        if (
            node.domain not in ("", "ai.onnx")
            or node.op_type in STAY_FLOAT
            or node_label(node) in self._keep_float
            or any(subgraphs(node))
            or not self._flow.from_data.intersection(node.output)
            or not node.input
            or (node.input[0] not in floats and node.op_type != "Where")
        ):
            return set()
        allowed = _slots_taking(self._kind, node.op_type, self._opset, len(node.input))
        slots = {slot for slot in allowed if node.input[slot] in floats}
        if node.op_type == "Resize":
            slots &= {0}
        is_typed = all(name in floats for slot, name in enumerate(node.input) if name and slot in allowed)
        outputs_known = node.op_type in ("ArgMax", "ArgMin") or node.output[0] in floats
        fits = all(self._fits(node.input[slot]) for slot in slots)
        return slots if fits and (is_typed or node.op_type == "Pow") and outputs_known else set()

    def _fits(self, name: str) -> bool:
        constant = self._flow.constants.get(name)
        return constant is None or self._kind != TensorProto.FLOAT16 or fits_half(self._workbench.values(constant))

    def _half(self, name: str) -> str:
        if name not in self._twins:
            if constant := self._flow.constants.get(name):
                dtype = onnx.helper.tensor_dtype_to_np_dtype(self._kind)
                self._twins[name] = self._splicer.constant(self._workbench.values(constant).astype(dtype))
            else:
                self._twins[name] = self._splicer.op("Cast", name, to=self._kind)
        return self._twins[name]

    def _need_float(self, name: str) -> None:
        if name in self._only_half:
            self._only_half.remove(name)
            self._splicer.op("Cast", self._twins[name], into=name, to=TensorProto.FLOAT)


@functools.cache
def _slots_taking(kind: int, op_type: str, opset: int, count: int) -> frozenset[int]:
    """The inputs that have the operator's main floating-point types."""
    try:
        schema = onnx.defs.get_schema(op_type, opset)
    except onnx.defs.SchemaError:
        return frozenset()
    formals = [schema.inputs[min(slot, len(schema.inputs) - 1)] for slot in range(count)]
    return frozenset(slot for slot, formal in enumerate(formals) if f"tensor({dtype_name(kind)})" in formal.types)
