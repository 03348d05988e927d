"""Measures how far a quantised model's answers move under float rounding alone.

One value that rounds the other way changes the next layer's inputs, and in a deep network that spreads until ONNX
Runtime disagrees with itself by as much as the quantisation error. No engine can be held closer than that.
"""

import onnx
from onnx.helper import make_node

from core.model.inference import copy_of
from core.model.walk import all_nodes

_ROUNDING = ("Quantize", "QLinear", "QGemm")
_NUDGE = 2e-6  # a few units in the last place, as between two implementations of one layer


def rounds_activations(model: onnx.ModelProto) -> bool:
    operators = {node.op_type for node in all_nodes(model.graph.node)} - {"DequantizeLinear"}
    return any(word in name for name in operators for word in _ROUNDING)


def nudged(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in which each value is moved by a hair just before it is quantised."""
    copy, nodes = copy_of(model), []
    for name, value in (("nudge/rate", 1000.0), ("nudge/size", _NUDGE)):
        copy.graph.initializer.append(onnx.helper.make_tensor(name, onnx.TensorProto.FLOAT, (), [value]))
    for index, node in enumerate(copy.graph.node):
        if node.op_type in ("QuantizeLinear", "DynamicQuantizeLinear", "DynamicQuantizeMatMul"):
            x, (phase, wave, share, shift, moved) = node.input[0], (f"nudge/{index}/{step}" for step in range(5))
            nodes += [
                make_node("Mul", [x, "nudge/rate"], [phase]),
                make_node("Sin", [phase], [wave]),
                make_node("Mul", [wave, "nudge/size"], [share]),
                make_node("Mul", [x, share], [shift]),
                make_node("Add", [x, shift], [moved]),
            ]
            node.input[0] = moved
        nodes.append(node)
    rest = onnx.GraphProto(node=nodes)
    copy.graph.ClearField("node")
    copy.graph.MergeFrom(rest)
    return copy
