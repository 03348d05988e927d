import math

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.graph.sizes import is_known
from core.repair.parts.windows import lowest
from core.repair.rule import NodeRule
from core.repair.targets import Targets, before

_MAX_COMPARISONS = 1 << 28


class ScatterReduction(NodeRule):
    code = "OP20"
    title = "Scatter that adds, multiplies or keeps an extreme"
    problem = (
        "TensorRT's Scatter only overwrites, and TensorRT 8 ignores the reduction without a word. Before 8.2 there "
        "is no Scatter at all."
    )
    remedy = "Every index is compared with every position, and the matching updates are combined."
    signatures = ("Attribute reduction is not supported", "with reduction is not supported")
    operators = ("ScatterElements", "ScatterND")
    rejected_by = Targets(
        "every version for ScatterND, and TensorRT-RTX for both",
        lambda target, name: name == "ScatterND" or target.is_rtx,
    )
    mishandled_by = before("10")

    def matches(self, node: Node, e: Edit) -> bool:
        return node.attrs.get("reduction", "none") != "none" or e.target.lacks(node.op)

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        data, indices, updates = node.inputs
        reduction = node.attrs.get("reduction", "none")
        if node.op == "ScatterND":
            depth, sizes = e.length(indices, -1), e.dims(data)
            width = e.product(sizes[depth:])
            rows = e.total(
                [
                    e.Mul(e.positive(e.pick(indices, -1, axis), sizes[axis]), e.product(sizes[axis + 1 : depth]))
                    for axis in range(depth)
                ]
            )
            table, values = (e.transpose(e.reshape(tensor, [-1, width]), [1, 0]) for tensor in (data, updates))
            return e.reshape(e.transpose(_combine(e, table, e.reshape(rows, [-1]), values, reduction), [1, 0]), sizes)
        axis = node.attrs.get("axis", 0)
        data, indices, updates = (e.move_axis(tensor, axis, -1) for tensor in node.inputs)
        indices = e.positive(indices, e.dim(data, -1))
        short = [a - b if is_known(a - b) else 0 for a, b in zip(e.shape(data)[:-1], e.shape(indices), strict=False)]
        if any(short):  # padded with an index that matches nothing
            pads = [0] * e.rank(data) + [*short, 0]
            indices, updates = e.Pad(indices, pads=pads, value=-1), e.Pad(updates, pads=pads)
        return e.move_axis(_combine(e, data, indices, updates, reduction), -1, axis)


def _combine(e: Edit, data: Tensor, indices: Tensor, updates: Tensor, reduction: str) -> Tensor:
    """Along the last axis. `indices` is like `updates`, or one vector for all rows."""
    dtype, last = e.dtype(data), e.rank(data) - 1
    by_matmul = e.rank(indices) == 1 and last and reduction in ("add", "none") and dtype.kind == "f"
    sizes = [*e.shape(indices if by_matmul else updates), e.shape(data)[-1]]
    if math.prod(size for size in sizes if is_known(size)) > _MAX_COMPARISONS:
        raise Declined(f"it would take over {_MAX_COMPARISONS:,} comparisons")
    hits = e.Equal(e.unsqueeze(indices, -1), e.arange(e.dim(data, -1)))
    name, neutral, join = {
        "mul": ("ReduceProd", 1, e.Mul),
        "max": ("ReduceMax", lowest(dtype), e.maximum),
        "min": ("ReduceMin", -lowest(dtype), e.minimum),
    }.get(reduction, ("ReduceSum", 0, e.Add))
    if by_matmul:
        combined = e.MatMul(updates, e.cast(hits, dtype))
    else:
        combined = e.op(name, e.Where(hits, e.unsqueeze(updates, -1), neutral), axes=[last], keepdims=0)
    if reduction != "none":
        return join(data, combined)
    times = e.ReduceSum(e.cast(hits, dtype), axes=[e.rank(indices) - 1], keepdims=0)
    return e.Where(e.Greater(times, 0), e.Div(combined, e.maximum(times, 1)), data)
