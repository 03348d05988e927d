"""Spares TensorRT 8 from compiling a kernel for every layer.

It writes a scalar into the code of a pointwise kernel, and compiles dozens of variants of each such kernel. A network
with a learned scalar after every activation then takes up to a minute for each layer.
"""

import collections
import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import onnx

from core.model.inference import with_inferred_types
from core.model.interface import tensor_spec
from core.model.splice import Splicer, names_read
from core.model.walk import constants_of, node_label
from core.model.workbench import Workbench

_FEWEST = 4  # scalars worth moving
_MOST_GAIN = 64  # or least, inverted: beyond it, scaled weights would lose digits in FP16


class _Scalar(NamedTuple):
    slot: int
    value: float
    rank: int


def with_scalars_folded(model: onnx.ModelProto, workbench: Workbench, kept: Collection[str] = ()) -> onnx.ModelProto:
    """Moves those just before an unpadded convolution into its weights, for free. Nodes in `kept` stay."""
    if not (learned := _learned_scalars(model, workbench)):
        return model
    graph, constants = model.graph, constants_of(model.graph, nested=False)
    readers = collections.Counter(name for node in graph.node for name in names_read(node))
    readers.update(port.name for port in graph.output)
    steps = {
        node.output[0]: (node, scalar)
        for position, scalar in learned.items()
        if readers[(node := graph.node[position]).output[0]] == 1
        and node_label(node) not in kept
        and scalar.rank <= 1  # a higher one could add axes
        and (node.op_type == "Add" or 1 / _MOST_GAIN <= abs(scalar.value) <= _MOST_GAIN)
    }
    known = {*constants, ""}
    takers = [
        position
        for position, node in enumerate(graph.node)
        if _is_unpadded_conv(node) and node.input[0] in steps and known.issuperset(node.input[1:])
    ]
    if not takers:
        return model
    splicer = Splicer(model, workbench)
    for conv in (splicer.graph.node[position] for position in takers):
        kernel, *biases = (workbench.values(constants[name]).astype(np.float64) for name in conv.input[1:] if name)
        source, bias = conv.input[0], sum(biases, np.zeros(len(kernel)))
        while source in steps:
            node, scalar = steps[source]
            if node.op_type == "Add":
                bias = bias + scalar.value * kernel.reshape(len(kernel), -1).sum(1)
            else:
                kernel = kernel * scalar.value
            source = node.input[1 - scalar.slot]
            conv.name = f"{node_label(node)} + {node_label(conv)}"  # as TensorRT names what it fuses
        conv.input[:] = [source, *(splicer.constant(values.astype(np.float32)) for values in (kernel, bias))]
    splicer.keep(splicer.graph.node)
    return splicer.finish()


def with_scalars_spread(model: onnx.ModelProto, workbench: Workbench) -> onnx.ModelProto:
    """A number repeated for every channel goes to a ready-made kernel, at the cost of one more pass over the tensor."""
    if not (learned := _learned_scalars(model, workbench)):
        return model
    dims = {value.name: tensor_spec(value).dims or () for value in with_inferred_types(model).graph.value_info}
    splicer = Splicer(model, workbench)
    for position, (slot, value, _) in learned.items():
        node = splicer.graph.node[position]
        shape = dims.get(node.input[1 - slot], ())
        if len(shape) == 4 and isinstance(channels := shape[1], int):
            node.input[slot] = splicer.constant(np.full((1, channels, 1, 1), value, np.float32))
    splicer.keep(splicer.graph.node)
    return splicer.finish()


def _learned_scalars(model: onnx.ModelProto, workbench: Workbench) -> dict[int, _Scalar]:
    """By the position of the Add or Mul that reads each. A number that recurs already shares its kernel."""
    tensors = {
        name: tensor
        for name, tensor in constants_of(model.graph, nested=False).items()
        if tensor.data_type == onnx.TensorProto.FLOAT and math.prod(tensor.dims) == 1 and len(tensor.dims) <= 4
    }
    uses = {
        position: _Scalar(slot, workbench.values(tensors[name]).item(), len(tensors[name].dims))
        for position, node in enumerate(model.graph.node)
        if node.op_type in ("Add", "Mul")
        for slot, name in enumerate(node.input)
        if name in tensors
    }
    counts = collections.Counter(scalar.value for scalar in uses.values())
    learned = {position: scalar for position, scalar in uses.items() if counts[scalar.value] == 1}
    return learned if len(learned) >= _FEWEST else {}


def _is_unpadded_conv(node: onnx.NodeProto) -> bool:
    """An offset would reach the padding too."""
    pads = (any(item.ints) if item.name == "pads" else item.s.startswith(b"SAME") for item in node.attribute)
    return node.op_type == "Conv" and node.domain in ("", "ai.onnx") and not any(pads)
