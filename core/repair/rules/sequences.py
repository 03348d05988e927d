import itertools

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import END, Edit
from core.repair.graph.nodes import optional, producer
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class Sequences(NodeRule):
    code = "CF05"
    title = "Sequences of tensors"
    problem = "TensorRT has no lists, which PyTorch writes for split, unbind and append."
    remedy = "Each read of a sequence becomes a Slice or Concat of the tensors in it."
    also_covers = ("SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert", "SplitToSequence")
    operators = ("ConcatFromSequence", "SequenceAt", "SequenceLength")
    mishandled_by = EVERY

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        maker = producer(node.inputs[0])
        if node.op == "SequenceAt" and maker and maker.op == "SplitToSequence" and not optional(maker, 1):
            item = e.Gather(maker.inputs[0], e.reshape(node.inputs[1], []), axis=maker.attrs.get("axis", 0))
            return e.unsqueeze(item, maker.attrs.get("axis", 0)) if maker.attrs.get("keepdims", 1) else item
        items = _items(node.inputs[0], e)
        if node.op == "SequenceLength":
            return e.tensor(len(items))
        if node.op == "SequenceAt":
            return items[_position(node, 1, e)]
        axis = node.attrs["axis"]
        return e.Concat(*(e.unsqueeze(item, axis) if node.attrs.get("new_axis") else item for item in items), axis=axis)


def _position(node: Node, slot: int, e: Edit) -> int:
    return int(e.require(node.inputs[slot]).item())


def _items(sequence: Tensor, e: Edit) -> list[Tensor]:
    changes = []
    while (maker := producer(sequence)) and maker.op in ("Identity", "SequenceErase", "SequenceInsert"):
        changes.append(maker)
        sequence = maker.inputs[0]
    if maker is None or maker.op not in ("SequenceConstruct", "SequenceEmpty", "SplitToSequence"):
        raise Declined("the length of the sequence is not known")
    items = _split(maker, e) if maker.op == "SplitToSequence" else list(maker.inputs)
    for change in reversed(changes):
        if change.op == "SequenceInsert":
            items.insert(_position(change, 2, e) if optional(change, 2) else len(items), change.inputs[1])
        elif change.op == "SequenceErase":
            del items[_position(change, 1, e) if optional(change, 1) else -1]
    return items


def _split(node: Node, e: Edit) -> list[Tensor]:
    x, axis = node.inputs[0], node.attrs.get("axis", 0)
    lengths = e.require(node.inputs[1]) if optional(node, 1) else np.array(1)
    edges = (
        [*range(0, e.length(x, axis), lengths.item()), END] if lengths.ndim == 0 else np.cumsum([0, *lengths]).tolist()
    )
    items = [e.slice(x, axis, start, end) for start, end in itertools.pairwise(edges)]
    return items if optional(node, 1) or node.attrs.get("keepdims", 1) else [e.squeeze(item, axis) for item in items]
