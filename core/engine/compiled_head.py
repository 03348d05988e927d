"""Has TensorRT 8.5 compile the arithmetic at the end of a model, such as a detector's box decoding, as one piece.

A refittable engine otherwise makes a pass over the tensor for each constant in it. TensorRT gives any node with a bool
to its graph compiler, which takes the neighbours too and fuses them whether or not the engine is refittable.
"""

from collections.abc import Collection

import onnx

from core.model.splice import Splicer, names_read
from core.model.walk import constants_of, node_label
from core.model.workbench import Workbench

_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Pow")
_IN_A_HEAD = (*_ARITHMETIC, "Sigmoid", "Exp", "Reshape", "Transpose", "Concat", "Split", "Slice")


def head_arithmetic(graph: onnx.GraphProto) -> list[int]:
    """The positions of the nodes that lie past a Reshape, where no layer can absorb them, and lead only to outputs."""
    before_layers: set[str] = set()
    last = []
    for position, node in reversed(list(enumerate(graph.node))):
        if node.op_type in _IN_A_HEAD and before_layers.isdisjoint(node.output):
            last.append((position, node))
        else:
            before_layers.update(names_read(node))
    reshaped: set[str] = set()
    found = []
    for position, node in reversed(last):
        if node.op_type == "Reshape" or reshaped.intersection(node.input):
            reshaped.update(node.output)
            found += [position] * (node.op_type in _ARITHMETIC)
    return found


def with_head_compiled(model: onnx.ModelProto, workbench: Workbench, positions: Collection[int]) -> onnx.ModelProto:
    """An operand of each of these nodes passes through a choice between itself and itself."""
    splicer, constants = Splicer(model, workbench), constants_of(model.graph, nested=False)
    for position, node in enumerate(splicer.graph.node):
        if position in positions:
            slot, splicer.scope = int(node.input[0] in constants), f"{node_label(node)}/"
            operand = node.input[slot]
            node.input[slot] = splicer.op("Where", splicer.op("Greater", operand, operand), operand, operand)
        splicer.keep([node])
    return splicer.finish()
