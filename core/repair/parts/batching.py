"""Turns the computation for one item into the computation for a whole batch."""

from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit, Operand
from core.repair.graph.nodes import ELEMENTWISE, REDUCTIONS, optional, present
from core.repair.graph.opsets import full_pads

_TAKE_A_BATCH = ("AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "GlobalAveragePool", "MaxPool", "Resize")
_WITH_AXIS = {
    "ArgMax": 0,
    "ArgMin": 0,
    "Concat": 0,
    "Gather": 0,
    "LogSoftmax": -1,
    "Softmax": -1,
    "Split": 0,
    "TopK": -1,
}


def batched_node(node: Node, inputs: list[Tensor], is_batched: list[bool], count: Operand, e: Edit) -> list[Tensor]:
    """The inputs marked in `is_batched` have a new first axis of length `count`, and so does every result."""
    x, rank = inputs[0], e.rank(node.inputs[0])
    if node.op in ELEMENTWISE or (node.op == "MatMul" and (not is_batched[1] or min(map(e.rank, node.inputs)) > 1)):
        widest = max(e.rank(tensor) for tensor in present(node.inputs))
        if node.op == "MatMul" and rank < 2 and widest > 2:
            raise Declined("its body multiplies a vector by a stack of matrices")
        return e.copy(
            node,
            [
                e.unsqueeze(new, *range(1, 1 + widest - e.rank(old)))
                if batched and (node.op != "MatMul" or rank > 1)
                else new
                for old, new, batched in zip(node.inputs, inputs, is_batched, strict=True)
            ],
        )
    if node.op == "Concat":
        inputs = [new if batched else repeated(e, new, count) for new, batched in zip(inputs, is_batched, strict=True)]
    elif not is_batched[0] or any(is_batched[1:]):
        raise Declined(f"the parameters of a {node.op} in its body differ from item to item")

    def moved(axes: Sequence[int], rank: int = rank) -> list[int]:
        return [axis % rank + 1 for axis in axes]

    if node.op in _WITH_AXIS and not (
        node.op.endswith("Softmax") and e.document.opset < 13 and "axis" not in node.attrs
    ):
        attributes = {**node.attrs, "axis": moved([node.attrs.get("axis", _WITH_AXIS[node.op])])[0]}
        made = e.op(node.op, *inputs, outputs=len(node.outputs), **attributes)
        return made if len(node.outputs) > 1 else [made]
    if node.op in REDUCTIONS:
        return [
            e.op(
                node.op, x, axes=moved(e.parameter(node, "axes") or range(rank)), keepdims=node.attrs.get("keepdims", 1)
            )
        ]
    if node.op in _TAKE_A_BATCH and e.shape(node.inputs[0])[0] == e.shape(node.outputs[0])[0] == 1:
        if node.op == "Resize" and optional(node, 3) and "axes" not in node.attrs:
            inputs[3] = e.Concat(e.vector([count]), e.slice(inputs[3], 0, 1), axis=0)
        return [e.unsqueeze(e.copy(node, [e.squeeze(x, 1), *inputs[1:]])[0], 1)]
    match node.op:
        case "Squeeze" if axes := e.parameter(node, "axes"):
            return [e.squeeze(x, *moved(axes))]
        case "Unsqueeze":
            return [e.unsqueeze(x, *moved(e.parameter(node, "axes"), e.rank(node.outputs[0])))]
        case "Transpose":
            return [e.transpose(x, [0, *moved(node.attrs.get("perm", range(rank)[::-1]))])]
        case "Reshape":
            return [e.Reshape(x, e.Concat([0], inputs[1], axis=0))]
        case "Flatten" | "Squeeze":
            return [e.reshape(x, [0, *e.fixed(node.outputs[0])])]
        case "Tile":
            return [e.Tile(x, e.Concat([1], inputs[1], axis=0))]
        case "Slice":
            given = {key: e.parameter(node, key) for key in ("starts", "ends", "steps")}
            return [e.Slice(x, axes=moved(e.parameter(node, "axes", range(len(given["starts"])))), **given)]
        case "Pad":
            pads = np.pad(np.reshape(full_pads(node, e), (2, -1)), ((0, 0), (1, 0))).ravel()
            return [e.Pad(x, pads=pads, value=e.parameter(node, "value"), mode=node.attrs.get("mode"))]
    raise Declined(f"a {node.op} in its body cannot take a whole batch")


def repeated(e: Edit, tensor: Tensor, count: Operand) -> Tensor:
    return e.Expand(e.unsqueeze(tensor, 0), e.vector([count, *[1] * e.rank(tensor)]))
