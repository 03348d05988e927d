import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import Targets


class BooleanData(NodeRule):
    code = "TY04"
    title = "Booleans as data"
    problem = "This TensorRT can compute with booleans, but cannot move, select or reduce them in this operator."
    remedy = "They pass through it as integers."
    operators = (
        "Equal",
        "Expand",
        "Gather",
        "GatherElements",
        "GatherND",
        "Pad",
        "ReduceMax",
        "ReduceMin",
        "ScatterElements",
        "ScatterND",
        "Slice",
        "Tile",
        "Where",
    )
    rejected_by = Targets(
        "versions before 8.5; ReduceMax and ReduceMin on every version",
        lambda target, name: target.before("8.5") or name.startswith("Reduce"),
    )
    mishandled_by = Targets(
        "versions before 10, unless the operator is Expand, Gather, Slice or Tile",
        lambda target, name: target.before("10") and name not in ("Expand", "Gather", "Slice", "Tile"),
    )

    def matches(self, node: Node, e: Edit) -> bool:
        return e.dtype(node.inputs[node.op == "Where"]) == np.bool_ and not e.target.before("7.1")

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        inputs = [
            e.cast(tensor, np.int32)
            if tensor.name and e.dtype(tensor) == np.bool_ and (slot or node.op != "Where")
            else tensor
            for slot, tensor in enumerate(node.inputs)
        ]
        result = e.copy(node, inputs)[0]
        return result if node.op == "Equal" else e.Greater(result, 0)
