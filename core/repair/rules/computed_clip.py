from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional, present
from core.repair.rule import NodeRule
from core.repair.targets import before


class ComputedClip(NodeRule):
    code = "OP32"
    title = "Clip with bounds that depend on the data"
    problem = "Old parsers want constant bounds."
    remedy = "It becomes Max and Min."
    operators = ("Clip",)
    rejected_by = before("8.5")

    def matches(self, node: Node, e: Edit) -> bool:
        return any(e.value(bound) is None for bound in present(node.inputs[1:]))

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        raised = e.maximum(node.inputs[0], node.inputs[1]) if optional(node, 1) else node.inputs[0]
        return e.minimum(raised, node.inputs[2]) if optional(node, 2) else raised
