from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.sizes import is_known
from core.repair.parts import loops
from core.repair.rule import NodeRule
from core.repair.targets import EVERY

_UNROLLED_UP_TO = 8


class CountedLoop(NodeRule):
    code = "CF03"
    title = "A loop that hides its trip count"
    problem = "A Loop ends on a condition that only counts. TensorRT cannot size its outputs from that."
    remedy = "The count becomes the Loop's trip count, and the condition is dropped."
    operators = ("Loop",)
    mishandled_by = EVERY

    def matches(self, node: Node, e: Edit) -> bool:
        if not (loops.needs_repair(node, e) and loops.is_plain(node, e)):
            return False
        trips = loops.trip_count(node, e)
        return trips is not None and (not is_known(trips) or trips > _UNROLLED_UP_TO)

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        body, inner = node.attrs["body"], Edit(e.document, node)
        ports = [
            inner.variable(np.int64, ()),
            inner.variable(bool, ()),
            *(inner.variable(e.dtype(first)) for first in node.inputs[2:]),
        ]
        results = inner.inline(body, [ports[0], inner.tensor(True), *ports[2:]])
        count = e.squeeze(e.vector([loops.materialise(e, loops.trip_count(node, e))]), 0)
        made = e.Loop(
            count,
            None,
            *node.inputs[2:],
            outputs=len(node.outputs),
            body=inner.body(ports, [inner.tensor(True), *results[1:]]),
        )
        return made if len(node.outputs) > 1 else [made]
