from collections.abc import Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import operator, present
from core.repair.rule import NodeRule
from core.repair.targets import LACKING, Targets, before


class ConstantNode(NodeRule):
    code = "SH04"
    title = "Work that does not depend on the input"
    problem = "A node that this TensorRT cannot take always gives the same result."
    remedy = "The result is computed once and stored."
    priority = 2
    rejected_by = LACKING
    mishandled_by = Targets("versions before 8.0, whose shape arithmetic is unreliable", before("8.0").includes)

    def matches(self, node: Node, e: Edit) -> bool:
        if not (e.target.lacks(operator(node)) or e.target.before("8.0")) or node.op == "Identity":
            return False
        return all(e.value(output) is not None for output in present(node.outputs))

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        return [e.tensor(e.require(output) if output.name else None) for output in node.outputs]
