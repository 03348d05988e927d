from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined, NeedsOpset
from core.repair.graph.document import Document
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import bodies, detach, operator, present, reads, unreshaped
from core.repair.parts import padded_operators
from core.repair.parts.padded import Padded, Value, filled, padded, true_positions
from core.repair.parts.padded_operators import SHAPE_SLOTS
from core.repair.parts.suppression import corners, suppress
from core.repair.rule import GraphRule
from core.repair.targets import EVERY

_SOURCES = ("NonMaxSuppression", "NonZero")


class DataDependentSizes(GraphRule):
    code = "DS01"
    title = "Sizes that depend on the data"
    problem = (
        "NonMaxSuppression and NonZero give results whose length depends on the data. Versions before 8.5 and "
        "TensorRT-RTX "
        "cannot do that at all, and the others fail when further shapes are computed from it, as in TensorFlow's "
        "SSD detectors."
    )
    remedy = (
        "Each such tensor gets room for its longest case and carries its length beside it. Suppression becomes one "
        "loop for all "
        "classes. The results are the same; only an output that TensorRT cannot size ends in padding."
    )
    signatures = ("has no runners that implement it", "NonZero plugin creator")
    also_covers = _SOURCES
    targets = EVERY

    def find(self, document: Document) -> Sequence[Node] | None:
        sources = [node for node in document.graph.nodes if operator(node) in _SOURCES]
        return sources if sources and (document.target.lacks("NonZero") or _shapes_follow(document)) else None

    def apply(self, document: Document) -> None:
        conversion = _Conversion(document)
        try:
            conversion.run()
        except (Declined, NeedsOpset):
            conversion.e.discard()
            raise
        conversion.commit()


def _dependants(document: Document) -> list[Node]:
    names, found = set[str](), []
    for node in document.graph.nodes:
        if operator(node) in _SOURCES or any(tensor.name in names for tensor in reads(node)):
            names.update(output.name for output in present(node.outputs))
            found.append(node)
    return found


def _shapes_follow(document: Document) -> bool:
    """Whether a length that depends on the data goes on to size something in a way that TensorRT trips over."""
    nodes = _dependants(document)
    names = {output.name for node in nodes for output in present(node.outputs)}
    return any(
        tensor.name in names and not document.facts[tensor].is_constant
        for node in nodes
        if node.op in ("Pad", "Range", "TopK")
        for slot, tensor in enumerate(node.inputs)
        if slot in SHAPE_SLOTS[node.op]
    )


class _Conversion:
    def __init__(self, document: Document) -> None:
        self.e = Edit(document)
        self._document = document
        self._nodes = _dependants(document)
        self._dependent = {output.name for node in self._nodes for output in present(node.outputs)}
        self._values: dict[str, Value] = {}
        self._outputs: list[tuple[Tensor, Tensor]] = []
        self._padded: dict[str, int] = {}

    def run(self) -> None:
        e = self.e
        for node in self._nodes:
            e.origin = node
            if node.op == "NonMaxSuppression" and node.outputs[0].name not in self._values:
                self._suppress(self._siblings(node))
            elif node.op != "NonMaxSuppression":
                self._values.update(zip((output.name for output in node.outputs), self._convert(node), strict=True))
        for port in self._document.graph.outputs:
            if port.name in self._values:
                self._outputs.append((port, self._finished(port.name, self._values[port.name])))

    def commit(self) -> None:
        document, e = self._document, self.e
        for node in self._nodes:
            detach(node)
        for port, result in self._outputs:
            e.bind(port, result)
        gone = set(map(id, self._nodes))
        document.graph.nodes = [node for node in document.graph.nodes if id(node) not in gone] + e.nodes
        document.sort()
        document.padded_outputs |= self._padded
        for port, result in self._outputs:
            if (axis := self._padded.get(port.name)) is not None:
                size, fill = e.length(result, axis), _fill(e, result)
                document.interface_changes.append(
                    f"{port.name} now always has {size} entries along axis {axis}; the unused ones are {fill}."
                )

    def _convert(self, node: Node) -> Sequence[Value]:
        e = self.e
        inputs = [self._values.get(tensor.name, tensor) for tensor in node.inputs]
        is_sized_by_data = any(
            node.inputs[slot].name in self._dependent and not isinstance(value, Padded) and e.value(value) is None
            for slot, value in enumerate(inputs)
            if slot in SHAPE_SLOTS.get(node.op, ())
        )
        if bodies(node):
            raise Declined(f"the {node.op} node '{self._document.label(node)}' reads its result")
        if is_sized_by_data or node.op == "NonZero" or any(isinstance(value, Padded) for value in inputs):
            return padded_operators.apply(node, inputs, e)
        return e.copy(node, inputs)

    def _finished(self, name: str, value: Value) -> Tensor:
        e = self.e
        if not isinstance(value, Padded):
            return value
        if not e.target.lacks("NonZero"):
            is_used = e.Less(e.arange(e.length(value.data, value.axis)), value.count)
            return e.Gather(value.data, e.squeeze(e.NonZero(is_used), 0), axis=value.axis)
        self._padded[name] = value.axis
        return filled(e, value, _fill(e, value.data))

    def _siblings(self, first: Node) -> list[Node]:
        """The nodes that can share one loop: a detector with 90 classes has 90."""

        def is_independent(node: Node) -> bool:
            return node.op == first.op and not any(tensor.name in self._dependent for tensor in node.inputs)

        def kind(node: Node) -> object:
            values = [self.e.number(tensor) if tensor.name else 0 for tensor in node.inputs[2:]]
            return (
                self.e.shape(node.inputs[0]),
                node.attrs.get("center_point_box", 0),
                [id(node) if value is None else value for value in values],
            )

        return (
            [node for node in self._nodes if is_independent(node) and kind(node) == kind(first)]
            if is_independent(first)
            else [first]
        )

    def _suppress(self, nodes: list[Node]) -> None:
        e, first = self.e, nodes[0]
        operands = [[self._values.get(tensor.name, tensor) for tensor in node.inputs] for node in nodes]
        box_lists: dict[str, Tensor] = {}
        owners: list[int] = []
        score_rows, spans = [], []
        for boxes, scores, *_ in operands:
            boxes = boxes.data if isinstance(boxes, Padded) else boxes
            scores = filled(e, scores, -np.finfo(np.float32).max) if isinstance(scores, Padded) else scores
            batch, classes, count = e.fixed(scores)
            key = unreshaped(boxes).name
            box_lists.setdefault(key, e.slice(boxes, 1, 0, count) if e.length(boxes, 1) > count else boxes)
            spans.append((len(owners), batch, classes))
            owners += [list(box_lists).index(key) * batch + image for image in range(batch) for _ in range(classes)]
            score_rows.append(e.reshape(scores, [-1, count]))
        limit, overlap, threshold = (
            e.reshape(given, []) if given and given.name else None for given in [*operands[0], None, None, None][2:5]
        )
        if limit is None or (kept := min(int(e.require(limit)), count)) < 1:
            raise Declined("it keeps no boxes")
        all_boxes = corners(e, e.Concat(*box_lists.values(), axis=0), first.attrs.get("center_point_box", 0))
        picks = suppress(e, all_boxes, owners, e.Concat(*score_rows, axis=0), kept, overlap or 0.0, threshold)
        for node, (start, batch, classes) in zip(nodes, spans, strict=True):
            e.origin = node
            self._values[node.outputs[0].name] = _selected(
                e, e.slice(picks, 0, start, start + batch * classes), batch, classes
            )


def _selected(e: Edit, picks: Tensor, batch: int, classes: int) -> Value:
    """NonMaxSuppression's rows of image, class and box."""
    labels = np.indices((batch, classes, e.length(picks, 1))).reshape(3, -1).T[:, :2]
    rows = e.Concat(e.tensor(labels), e.reshape(picks, [-1, 1]), axis=1)
    is_kept = e.Greater(e.reshape(picks, [-1]), -1)
    if batch * classes == 1:
        return padded(e, rows, 0, e.ReduceSum(e.cast(is_kept, np.int64), axes=[0]))
    places = true_positions(e, is_kept)
    assert isinstance(places, Padded)
    return Padded(e.Gather(rows, places.data), 0, places.count)


def _fill(e: Edit, tensor: Tensor) -> int:
    return -1 if e.dtype(tensor).kind == "i" else 0
