import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class Compress(NodeRule):
    code = "OP23"
    title = "Compress"
    problem = "TensorRT has no Compress."
    remedy = "The chosen positions are gathered."
    operators = ("Compress",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, condition = node.inputs
        known = e.value(condition)
        chosen = e.squeeze(e.NonZero(condition), 0) if known is None else np.flatnonzero(known)
        return e.Gather(x if "axis" in node.attrs else e.reshape(x, [-1]), chosen, axis=node.attrs.get("axis", 0))
