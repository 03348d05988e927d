import numpy as np
import onnx
from onnx_graphsurgeon import Constant, Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import operator, optional, producer
from core.repair.parts.quantisation import dequantise, quantise
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class QuantizeDequantize(NodeRule):
    code = "QU01"
    title = "Quantisation that is not symmetric INT8"
    problem = (
        "TensorRT takes only signed, symmetric Q/DQ pairs and float biases. It reads unsigned ones with no offset "
        "as signed, and gives wrong answers."
    )
    remedy = (
        "The same rounding is done in floats. That keeps the values but not the speed of INT8; symmetric pairs "
        "stay as they are."
    )
    signatures = (
        "zeroPt must be all zeros",
        "shiftIsAllZeros",
        "only activation types allowed",
        "input has type Int32 but must have type FP8",
        "UINT8 zero_point only on DLA",
    )
    operators = ("DequantizeLinear", "QuantizeLinear", "com.microsoft.DequantizeLinear", "com.microsoft.QuantizeLinear")
    mishandled_by = EVERY

    def matches(self, node: Node, e: Edit) -> bool:
        stored = _stored_type(node, e)
        if stored.kind not in "iu" and not e.target.before("10") and "uint" not in stored.name:
            return False  # FP8, FP4 and INT4 are TensorRT's own
        return not _can_stay(node, e) or _has_stored_integers(node, e)

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, scale, zero = node.inputs[0], node.inputs[1], optional(node, 2)
        layout = node.attrs.get("axis", 1), node.attrs.get("block_size", 0)
        if _can_stay(node, e):
            axis = {"axis": layout[0]} if e.document.opset >= 13 else {}
            return e.DequantizeLinear(
                e.QuantizeLinear(dequantise(e, x, scale, zero, *layout), scale, zero, **axis), scale, zero, **axis
            )
        if node.op == "QuantizeLinear":
            return quantise(e, x, scale, zero, _stored_type(node, e), *layout)
        return dequantise(e, x, scale, zero, *layout)


def _has_stored_integers(node: Node, e: Edit) -> bool:
    """TensorRT 8 wants weights as floats, behind a QuantizeLinear."""
    return node.op == "DequantizeLinear" and isinstance(node.inputs[0], Constant) and e.target.before("10")


def _stored_type(node: Node, e: Edit) -> np.dtype:
    if node.op == "DequantizeLinear":
        return e.dtype(node.inputs[0])
    if zero := optional(node, 2):
        return e.dtype(zero)
    return onnx.helper.tensor_dtype_to_np_dtype(node.attrs.get("output_dtype") or onnx.TensorProto.UINT8)


def _is_symmetric(node: Node | None, name: str, e: Edit) -> bool:
    if node is None or operator(node) != name or e.target.before("8.0") or node.attrs.get("block_size"):
        return False
    scale, zero = node.inputs[1], optional(node, 2)
    if _stored_type(node, e) != np.int8 or not isinstance(scale, Constant) or (e.require(scale) <= 0).any():
        return False
    source = producer(node.inputs[0])
    is_weight = isinstance((source if source and source.op == "QuantizeLinear" else node).inputs[0], Constant)
    # Only weights may have a scale for each channel, and TensorRT 8 has another default axis than ONNX.
    if e.require(scale).size > 1 and not (is_weight and ("axis" in node.attrs or not e.target.before("10"))):
        return False
    return not e.target.before("10") if zero is None else isinstance(zero, Constant) and not e.require(zero).any()


def _can_stay(node: Node, e: Edit) -> bool:
    """TensorRT wants each QuantizeLinear followed at once by its DequantizeLinear."""
    if not _is_symmetric(node, node.op, e):
        return False
    source = node.inputs[0]
    if node.op == "QuantizeLinear":
        return all(_is_symmetric(reader, "DequantizeLinear", e) for reader in node.outputs[0].outputs)
    if not isinstance(source, Constant):
        return producer(source) is None or _is_symmetric(producer(source), "QuantizeLinear", e)
    # INT8 weights have no kernel unless the activations beside them are INT8 too.
    beside = [producer(tensor) for reader in node.outputs[0].outputs for tensor in reader.inputs]
    return any(
        other
        and _is_symmetric(other, "DequantizeLinear", e)
        and not isinstance(other.inputs[0], Constant)
        and _can_stay(other, e)
        for other in beside
    )
