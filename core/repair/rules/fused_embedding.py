from collections.abc import Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional
from core.repair.parts.normalisation import layer_norm
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class FusedEmbedding(NodeRule):
    code = "MS04"
    title = "ONNX Runtime's EmbedLayerNormalization"
    problem = "The model was saved after ONNX Runtime had fused its embedding layer."
    remedy = "It is split back into lookups, a sum and a normalisation."
    operators = ("com.microsoft.EmbedLayerNormalization",)
    mishandled_by = EVERY

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor | None]:
        ids, segments, words, places, kinds, scale, bias, mask, positions = (optional(node, slot) for slot in range(9))
        looked_up = [
            e.Gather(words, ids),
            e.Gather(places, positions or e.arange(e.dim(ids, 1))),
            segments and e.Gather(kinds, segments),
        ]
        summed = e.total(looked_up)
        lengths = e.ReduceSum(mask or e.Mul(ids, 0), axes=[1], keepdims=0)
        return [layer_norm(e, summed, scale, bias, node.attrs.get("epsilon", 1e-12)), lengths, summed]
