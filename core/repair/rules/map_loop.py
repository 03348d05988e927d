from collections.abc import Mapping, Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit, Operand
from core.repair.graph.nodes import is_copy_of, needed_for, reads
from core.repair.parts import loops
from core.repair.parts.batching import batched_node, repeated
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class MapLoop(NodeRule):
    code = "CF02"
    title = "A loop over the batch"
    problem = (
        "TensorFlow's map_fn becomes a Loop with no trip count. TensorRT rejects it, or builds it and returns 1024 "
        "rows."
    )
    remedy = "The body is applied to the whole batch at once, so a dynamic batch stays dynamic."
    signatures = ("no trip limit",)
    operators = ("Loop",)
    mishandled_by = EVERY

    def matches(self, node: Node, e: Edit) -> bool:
        keeps_state = any(map(e.document.is_used, node.outputs[: loops.state_count(node)]))
        return loops.has_scan_outputs(node) and not keeps_state and loops.needs_repair(node, e)

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor | None]:
        body, trips = node.attrs["body"], loops.trip_count(node, e)
        if not trips:
            raise Declined("how often it runs depends on the data")
        indices = {counter for counter, start in loops.counters(node, e).items() if start == 0}
        items = {
            inner.outputs[0].name: inner
            for inner in body.nodes
            if inner.op == "Gather"
            and not inner.attrs.get("axis")
            and e.number(inner.inputs[1]) in indices
            and e.shape(inner.inputs[0])[0] == trips
        }
        scans = body.outputs[1 + loops.state_count(node) :]
        batch = _Batch(node, e, items, loops.materialise(e, trips))
        for inner in needed_for(body.nodes, scans):
            batch.add(inner)
        return [None] * loops.state_count(node) + [batch.whole(scan) for scan in scans]


class _Batch:
    def __init__(self, loop: Node, e: Edit, items: Mapping[str, Node], count: Operand) -> None:
        self._e, self._items, self._count = e, items, count
        self._new: dict[str, Tensor] = {}
        self._batched: set[str] = set()
        body = loop.attrs["body"]
        self._varying = {port.name for port in body.inputs}  # these differ between trips in some other way
        for first, now, later in zip(loop.inputs[2:], body.inputs[2:], body.outputs[1:], strict=False):
            if is_copy_of(later, now):
                self._varying.remove(now.name)
                self._new[now.name] = first

    def add(self, node: Node) -> None:
        e, names = self._e, [output.name for output in node.outputs]
        inputs = [self._new.get(tensor.name, tensor) for tensor in node.inputs]
        read = {tensor.name for tensor in reads(node)}
        is_batched = [tensor.name in self._batched for tensor in node.inputs]
        if names[0] in self._items and not is_batched[0] and node.inputs[0].name not in self._varying:
            results = [e.unsqueeze(inputs[0], *range(1, 1 + e.rank(node.inputs[1])))]
            self._batched.update(names)
        elif read & self._varying:
            self._varying.update(names)
            return
        elif not read & self._batched:
            results = e.copy(node, inputs, self._new)
        elif node.op == "Shape" and not node.attrs:
            results = [e.vector(e.dims(inputs[0])[1:])]
        else:
            results = batched_node(node, inputs, is_batched, self._count, e)
            self._batched.update(names)
        self._new.update(zip(names, results, strict=True))

    def whole(self, scan: Tensor) -> Tensor:
        if scan.name in self._varying:
            raise Declined("each trip depends on the one before")
        return (
            self._new[scan.name] if scan.name in self._batched else repeated(self._e, self._new[scan.name], self._count)
        )
