from onnx_graphsurgeon import Constant, Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import before


class KernelShape(NodeRule):
    code = "OP34"
    title = "A Conv that does not state its kernel size"
    problem = "TensorRT 8 cannot work the size out from weights that are computed or dequantised in the graph."
    remedy = "The size is written out."
    operators = ("Conv", "ConvTranspose")
    mishandled_by = before("10")

    def matches(self, node: Node, e: Edit) -> bool:
        return "kernel_shape" not in node.attrs and not isinstance(node.inputs[1], Constant)

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        return e.op(node.op, *node.inputs, kernel_shape=e.fixed(node.inputs[1], slice(2, None)), **node.attrs)
