"""Lets TensorRT 8 compile one kernel for many layers, in a Quick build.

It writes a scalar into the code of a pointwise kernel, and compiles dozens of variants of each such kernel. A network
with a learned scalar after every activation then takes half a minute for each layer. The same number repeated for
every channel goes to a ready-made kernel instead, at the cost of one more pass over the tensor.
"""

import collections
import math

import numpy as np
import onnx

from core.model.inference import with_inferred_types
from core.model.interface import tensor_spec
from core.model.splice import Splicer
from core.model.walk import constants_of
from core.model.workbench import Workbench

_FEWEST = 4  # scalars worth moving


def with_shared_kernels(model: onnx.ModelProto, workbench: Workbench) -> onnx.ModelProto:
    scalars = {
        name: workbench.values(tensor).item()
        for name, tensor in constants_of(model.graph, nested=False).items()
        if tensor.data_type == onnx.TensorProto.FLOAT and math.prod(tensor.dims) == 1 and len(tensor.dims) <= 4
    }
    uses = [
        (position, slot, scalars[name])
        for position, node in enumerate(model.graph.node)
        for slot, name in enumerate(node.input)
        if node.op_type in ("Add", "Mul") and name in scalars
    ]
    counts = collections.Counter(value for _, _, value in uses)
    learned = [use for use in uses if counts[use[2]] == 1]  # a number that recurs already shares its kernel
    if len(learned) < _FEWEST:
        return model
    dims = {value.name: tensor_spec(value).dims or () for value in with_inferred_types(model).graph.value_info}
    splicer = Splicer(model, workbench)
    for position, slot, value in learned:
        node = splicer.graph.node[position]
        shape = dims.get(node.input[1 - slot], ())
        if len(shape) == 4 and isinstance(channels := shape[1], int):
            node.input[slot] = splicer.constant(np.full((1, channels, 1, 1), value, np.float32))
    splicer.keep(splicer.graph.node)
    return splicer.finish()
