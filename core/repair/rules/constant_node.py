from collections.abc import Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import operator, present
from core.repair.graph.sizes import symbols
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
        if all(e.value(output) is not None for output in present(node.outputs)):
            return True
        is_unsupported = e.target.lacks(operator(node)) or (node.op == "Cast" and e.target.before("7.1"))
        return is_unsupported and e.target.before("8.0") and _follows_from_input_sizes(node.outputs[0], e)

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        return [e.tensor(e.require(output) if output.name else None) for output in node.outputs]


def _follows_from_input_sizes(tensor: Tensor, e: Edit) -> bool:
    value = e.document.facts[tensor].value
    return value is not None and all(symbol.source for number in value.flat for symbol in symbols(number))
