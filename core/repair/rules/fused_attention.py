import itertools
from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional, present
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class FusedAttention(NodeRule):
    code = "MS05"
    title = "ONNX Runtime's attention operators"
    problem = (
        "The model was saved after ONNX Runtime had fused its attention. Newer parsers even mistake that for the "
        "standard Attention."
    )
    remedy = "It is written out as projections, MatMul and Softmax, which TensorRT fuses in its own way."
    signatures = ("Q, K, and V inputs must have the same number of dimensions",)
    operators = ("com.microsoft.Attention", "com.microsoft.MultiHeadAttention")
    mishandled_by = EVERY

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        projects = node.op == "Attention"
        mask, bias, past = (optional(node, slot) for slot in ((3, 5, 4) if projects else (4, 5, 6)))
        if past or node.attrs.get("do_rotary"):
            raise Declined("it keeps past keys or rotates them")
        heads = node.attrs["num_heads"]
        q, k, v = (
            e.transpose(e.reshape(part, [0, 0, heads, e.length(part, 2) // heads]), [0, 2, 1, 3])
            for part in (_projected(node, e) if projects else _given(node, e))
        )
        scores = e.Mul(e.MatMul(q, e.transpose(k, [0, 1, 3, 2])), node.attrs.get("scale") or e.length(q, 3) ** -0.5)
        keys, dtype = e.arange(e.dim(k, 2), 3, 4), e.dtype(scores)
        scores = e.total([scores, bias])
        if mask:
            scores = e.Add(
                scores, e.Mul(e.cast(_is_padding(e, mask, keys), dtype), node.attrs.get("mask_filter_value", -10000.0))
            )
        if node.attrs.get("unidirectional"):
            scores = e.Where(e.Greater(keys, e.arange(e.dim(q, 2), 2, 4)), -60000, scores)
        mixed = e.transpose(e.MatMul(e.Softmax(scores, axis=3), v), [0, 2, 1, 3])
        return [e.reshape(mixed, [0, 0, heads * e.length(v, 3)])]


def _projected(node: Node, e: Edit) -> list[Tensor]:
    x, weights, bias = node.inputs[0], node.inputs[1], optional(node, 2)
    edges = np.cumsum([0, *(node.attrs.get("qkv_hidden_sizes") or [e.length(weights, 1) // 3] * 3)]).tolist()
    return [
        e.total([e.MatMul(x, e.slice(weights, 1, start, end)), bias and e.slice(bias, 0, start, end)])
        for start, end in itertools.pairwise(edges)
    ]


def _given(node: Node, e: Edit) -> list[Tensor]:
    parts, bias = present(node.inputs[:3]), optional(node, 3)
    if [e.rank(part) for part in parts] != [3, 3, 3]:
        raise Declined("its inputs are packed")
    edges = np.cumsum([0, *(e.length(part, 2) for part in parts)]).tolist()
    return [
        e.total([part, bias and e.slice(bias, 0, *span)])
        for part, span in zip(parts, itertools.pairwise(edges), strict=True)
    ]


def _is_padding(e: Edit, mask: Tensor, keys: Tensor) -> Tensor:
    if e.rank(mask) == 1:  # the length of each sequence
        return e.Not(e.Less(keys, e.unsqueeze(e.cast(mask, np.int64), 1, 2, 3)))
    if e.rank(mask) > 3:
        raise Declined("its mask has four dimensions")
    return e.Less(e.unsqueeze(mask, *range(1, 5 - e.rank(mask))), 1)
