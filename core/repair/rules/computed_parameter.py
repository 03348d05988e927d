from collections.abc import Sequence

from onnx_graphsurgeon import Constant, Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import REDUCTIONS, optional, producer
from core.repair.rule import NodeRule
from core.repair.targets import Targets

# For each operator, the inputs that have to be constants, and the version from which they need not be.
_CONSTANT_UNTIL: dict[str, tuple[tuple[int, ...], str]] = {
    "BatchNormalization": ((1, 2, 3, 4), "8.0"),
    "Clip": ((1, 2), "8.5"),
    "Conv": ((1, 2), "8.4"),
    "ConvTranspose": ((1, 2), "8.4"),
    "CumSum": ((1,), "99"),
    "InstanceNormalization": ((1, 2), "8.6"),
    "OneHot": ((1,), "99"),
    "Pad": ((1, 2, 3), "8.2"),
    "Resize": ((2,), "8.5"),
    "Slice": ((3,), "10.3"),
    "Squeeze": ((1,), "99"),
    "TopK": ((1,), "8.6"),
    "Unsqueeze": ((1,), "99"),
    "Upsample": ((1,), "8.5"),
    **dict.fromkeys(REDUCTIONS, ((1,), "99")),
}


class ComputedParameter(NodeRule):
    code = "SH03"
    title = "A parameter that is computed in the graph"
    problem = (
        "The exporter computes a pad, count, scale, axis or weight in the graph, where the parser wants a constant."
    )
    remedy = "It is computed once and stored."
    signatures = ("is_weights()", "must be an initializer", "must resolve to a build-time constant")
    operators = tuple(sorted(_CONSTANT_UNTIL))
    priority = 1
    rejected_by = Targets(
        "each version that wants that parameter constant", lambda target, name: target.before(_CONSTANT_UNTIL[name][1])
    )
    mishandled_by = Targets("every version, for the axes of a reduction", lambda target, name: name in REDUCTIONS)

    def matches(self, node: Node, e: Edit) -> bool:
        return bool(_computed(node))

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        slots = _computed(node)
        return e.copy(node, [e.require(tensor) if slot in slots else tensor for slot, tensor in enumerate(node.inputs)])


def _computed(node: Node) -> list[int]:
    slots = _CONSTANT_UNTIL[node.op][0]
    computed = [slot for slot in slots if optional(node, slot) and not isinstance(node.inputs[slot], Constant)]
    # Weights that come through a DequantizeLinear are how INT8 is asked for.
    return [
        slot for slot in computed if not ((maker := producer(node.inputs[slot])) and maker.op == "DequantizeLinear")
    ]
