import math
from collections.abc import Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined, NeedsFixedShape
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional, walk
from core.repair.graph.sizes import is_known
from core.repair.parts import loops
from core.repair.rule import NodeRule
from core.repair.targets import EVERY

_MOST_NODES = 50_000


class UnrolledLoop(NodeRule):
    code = "CF04"
    title = "A loop that TensorRT cannot hold"
    problem = "The state of a Loop grows or is a sequence, or its body holds something that TensorRT cannot repeat."
    remedy = "The body is written out once for each trip."
    signatures = (
        "inputs to IRecurrenceLayer have different dimensions",
        "IRecurrenceLayer must have inputs with same shape",
    )
    operators = ("Loop",)
    mishandled_by = EVERY

    def matches(self, node: Node, e: Edit) -> bool:
        return loops.needs_repair(node, e)

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        body, trips = node.attrs["body"], loops.trip_count(node, e)
        if trips is not None and not is_known(trips):
            raise NeedsFixedShape
        most = _MOST_NODES // max(len(list(walk(body.nodes))), 25)
        limit = e.number(node.inputs[0]) if optional(node, 0) else math.inf
        state, rows = list(node.inputs[2:]), list[list[Tensor]]()
        going = e.number(node.inputs[1]) if optional(node, 1) else 1
        while limit is not None and is_known(limit) and going is not None and is_known(going):
            if not going or len(rows) >= limit:
                break
            if max(len(rows) + 1, trips or 0) > most:
                raise Declined(f"it runs more than {most:,} times")
            condition, *results = e.inline(body, [e.tensor(len(rows)), e.tensor(True), *state])
            state = results[: len(state)]
            rows.append([e.unsqueeze(row, 0) for row in results[len(state) :]])
            going = e.number(condition) if optional(node, 1) and len(rows) < limit else 1
        else:
            raise Declined("how often it runs depends on the data")
        if not rows and loops.has_scan_outputs(node):
            raise Declined("it never runs")
        return state + [
            e.Concat(*column, axis=0) if len(column) > 1 else column[0] for column in zip(*rows, strict=True)
        ]
