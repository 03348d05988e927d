from collections.abc import Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional
from core.repair.parts.normalisation import layer_norm, standardise, trailing_axes
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class FusedNormalization(NodeRule):
    code = "MS03"
    title = "ONNX Runtime's fused normalisations"
    problem = "The model was saved after ONNX Runtime had fused its normalisations with the sums before them."
    remedy = "They are split back into Add and a normalisation."
    operators = (
        "SimplifiedLayerNormalization",
        "com.microsoft.SkipLayerNormalization",
        "com.microsoft.SkipSimplifiedLayerNormalization",
    )
    mishandled_by = EVERY

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor | None]:
        skips, is_simplified = node.op.startswith("Skip"), "Simplified" in node.op
        epsilon, scale = node.attrs.get("epsilon", 1e-12 if skips else 1e-5), node.inputs[1 + skips]
        x = e.total([*node.inputs[:2], optional(node, 3 if is_simplified else 4)]) if skips else node.inputs[0]
        if is_simplified:
            result = e.Mul(
                standardise(e, x, trailing_axes(e, x, node.attrs.get("axis", -1)), epsilon, centre=False)[0], scale
            )
        else:
            result = layer_norm(e, x, scale, optional(node, 3), epsilon)
        return [result, None, None, x]
