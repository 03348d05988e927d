"""Which of a model's tensors hold floats that come from its inputs, and which are constants."""

import onnx

from core.model.inference import element_types
from core.model.splice import names_read
from core.model.walk import constants_of


class Flow:
    """Of the main graph."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.floats = {name for name, kind in element_types(model).items() if kind == onnx.TensorProto.FLOAT}
        self.constants = constants_of(model.graph, nested=False)
        self.from_data = {port.name for port in model.graph.input} - set(self.constants)
        for node in model.graph.node:
            # What follows from shapes and constants alone is size arithmetic, which has to stay exact.
            if node.op_type not in ("Shape", "Size") and self.from_data.intersection(names_read(node)):
                self.from_data.update(filter(None, node.output))
        self.activations = self.floats & self.from_data

    def computes(self, node: onnx.NodeProto) -> bool:
        """Whether its precision matters."""
        return node.op_type not in ("Shape", "Size") and not self.activations.isdisjoint([*node.input, *node.output])
