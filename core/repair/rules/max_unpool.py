from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class MaxUnpool(NodeRule):
    code = "OP19"
    title = "MaxUnpool"
    problem = "TensorRT has no MaxUnpool."
    remedy = "The values are scattered into zeros at their indices."
    operators = ("MaxUnpool",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, indices = node.inputs[:2]
        kernel = node.attrs["kernel_shape"]
        strides, pads = node.attrs.get("strides", [1] * len(kernel)), node.attrs.get("pads", [0] * 2 * len(kernel))
        shape = optional(node, 2) or e.Add(
            e.Mul(e.vector(e.dims(x)), [1, 1, *strides]),
            [0, 0, *(taps - strides[axis] - pads[axis] - pads[axis + len(kernel)] for axis, taps in enumerate(kernel))],
        )
        zeros = e.reshape(e.Expand(e.tensor(0, e.dtype(x)), shape), [-1])
        return e.Reshape(e.ScatterElements(zeros, e.reshape(indices, [-1]), e.reshape(x, [-1])), shape)
