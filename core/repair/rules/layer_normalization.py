from collections.abc import Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional
from core.repair.parts.normalisation import standardise, trailing_axes
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class LayerNormalization(NodeRule):
    code = "OP02"
    title = "LayerNormalization"
    problem = "TensorRT has LayerNormalization only from 8.6, and without its mean and deviation outputs."
    remedy = "It is written out with the mean taken off first, which keeps its digits and lets TensorRT fuse it."
    operators = ("LayerNormalization",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor | None]:
        x, scale = node.inputs[:2]
        axes = trailing_axes(e, x, node.attrs.get("axis", -1))
        result, mean, deviation = standardise(e, x, axes, node.attrs.get("epsilon", 1e-5))
        return [e.total([e.Mul(result, scale), optional(node, 2)]), mean, e.Reciprocal(deviation)]
