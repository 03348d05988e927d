"""Writes FP16 into a graph, for TensorRT versions that take precision from tensor types alone."""

import functools
from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto

from core.model.inference import copy_of, element_types
from core.model.interface import default_opset
from core.model.walk import all_nodes, constant_of, node_label, subgraphs
from core.model.workbench import Workbench

HALF_MAX = 65504.0

# These set their own output type, compute sizes, or need more digits than FP16 has.
_STAY_FLOAT = {
    *("Cast", "CastLike", "Constant", "ConstantOfShape", "CumSum", "DequantizeLinear", "EyeLike", "NonMaxSuppression"),
    *("NonZero", "OneHot", "QuantizeLinear", "Range", "RoiAlign", "Shape", "Size", "Upsample"),
}


def to_half(model: onnx.ModelProto, workbench: Workbench, keep_float: Collection[str] = ()) -> onnx.ModelProto:
    """A copy that computes in FP16, but for the nodes in `keep_float`. Inputs and outputs keep their types."""
    result = copy_of(model)
    _Converter(result, workbench, keep_float).convert()
    return result


class _Converter:
    """Each FP16 tensor is a twin of a float32 one. Whichever of the two a reader wants is made on first demand."""

    def __init__(self, model: onnx.ModelProto, workbench: Workbench, keep_float: Collection[str]) -> None:
        self._graph = model.graph
        self._opset = default_opset(model)
        self._workbench = workbench
        self._keep_float = keep_float
        self._floats = {name for name, kind in element_types(model).items() if kind == TensorProto.FLOAT}
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        for node in model.graph.node:
            if tensor := constant_of(node):
                self._constants[node.output[0]] = tensor
        self._from_data = {port.name for port in model.graph.input} - set(self._constants)
        self._taken = {name for node in all_nodes(model.graph.node) for name in (*node.input, *node.output)}
        self._twins: dict[str, str] = {}
        self._only_half: set[str] = set()
        self._nodes: list[onnx.NodeProto] = []

    def convert(self) -> None:
        graph = self._graph
        for node in list(graph.node):
            inner = [name for body in subgraphs(node) for child in all_nodes(body.node) for name in child.input]
            inner += [output.name for body in subgraphs(node) for output in body.output]
            # What follows from shapes and constants alone is size arithmetic, which has to stay exact.
            if node.op_type not in ("Shape", "Size") and self._from_data.intersection([*node.input, *inner]):
                self._from_data.update(filter(None, node.output))
            slots = self._half_slots(node)
            for slot, name in enumerate(node.input):
                if slot in slots or (node.op_type in ("Shape", "Size") and name in self._only_half):
                    node.input[slot] = self._half(name)
                else:
                    self._need_float(name)
            for name in inner:
                self._need_float(name)
            for slot, name in enumerate(node.output):
                if slots and name in self._floats:
                    node.output[slot] = self._new_twin(name)
                    self._only_half.add(name)
            self._nodes.append(node)
        for output in graph.output:
            self._need_float(output.name)
        self._replace_nodes()

    def _half_slots(self, node: onnx.NodeProto) -> set[int]:
        """The inputs to give in FP16; none if the node stays as it is."""
        if (
            node.domain not in ("", "ai.onnx")
            or node.op_type in _STAY_FLOAT
            or node_label(node) in self._keep_float
            or any(subgraphs(node))
            or not self._from_data.intersection(node.output)
            or not node.input
            or (node.input[0] not in self._floats and node.op_type != "Where")
        ):
            return set()
        allowed = _slots_taking_half(node.op_type, self._opset, len(node.input))
        slots = {slot for slot in allowed if node.input[slot] in self._floats}
        if node.op_type == "Resize":
            slots &= {0}
        is_typed = all(name in self._floats for slot, name in enumerate(node.input) if name and slot in allowed)
        fits = all(self._fits(node.input[slot]) for slot in slots)
        return slots if fits and (is_typed or node.op_type == "Pow") and self._outputs_known(node) else set()

    def _outputs_known(self, node: onnx.NodeProto) -> bool:
        return node.op_type in ("ArgMax", "ArgMin") or node.output[0] in self._floats

    def _fits(self, name: str) -> bool:
        if name not in self._constants:
            return True
        sizes = np.abs(self._workbench.values(self._constants[name]))
        peak = float(sizes[np.isfinite(sizes)].max(initial=0))
        return peak <= HALF_MAX and not 0 < peak < 1e-6  # an epsilon that would vanish

    def _half(self, name: str) -> str:
        if name not in self._twins:
            twin = self._new_twin(name)
            if name in self._constants:
                values = self._workbench.values(self._constants[name]).astype(np.float16)
                self._nodes.append(
                    onnx.helper.make_node("Constant", [], [twin], twin, value=self._workbench.tensor(twin, values))
                )
            else:
                self._nodes.append(onnx.helper.make_node("Cast", [name], [twin], twin, to=TensorProto.FLOAT16))
        return self._twins[name]

    def _need_float(self, name: str) -> None:
        if name in self._only_half:
            self._only_half.remove(name)
            twin = self._twins[name]
            self._nodes.append(onnx.helper.make_node("Cast", [twin], [name], f"{twin}_to_fp32", to=TensorProto.FLOAT))

    def _new_twin(self, name: str) -> str:
        twin = f"{name}_fp16"
        while twin in self._taken:
            twin += "_"
        self._taken.add(twin)
        self._twins[name] = twin
        return twin

    def _replace_nodes(self) -> None:
        graph = self._graph
        read = {name for node in all_nodes(self._nodes) for name in node.input} | {port.name for port in graph.output}
        read |= {port.name for node in all_nodes(self._nodes) for body in subgraphs(node) for port in body.output}
        unread = set(self._constants) - read
        kept = onnx.GraphProto(
            node=[node for node in self._nodes if node.op_type != "Constant" or node.output[0] not in unread],
            initializer=[tensor for tensor in graph.initializer if tensor.name not in unread],
            input=[port for port in graph.input if port.name not in unread],
        )
        for field in ("node", "initializer", "input", "value_info"):
            graph.ClearField(field)
        graph.MergeFrom(kept)


@functools.cache
def _slots_taking_half(op_type: str, opset: int, count: int) -> frozenset[int]:
    """The inputs that have the operator's main floating-point types."""
    try:
        schema = onnx.defs.get_schema(op_type, opset)
    except onnx.defs.SchemaError:
        return frozenset()
    formals = [schema.inputs[min(slot, len(schema.inputs) - 1)] for slot in range(count)]
    return frozenset(slot for slot, formal in enumerate(formals) if "tensor(float16)" in formal.types)
