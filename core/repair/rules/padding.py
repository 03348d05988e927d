import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import END, Edit
from core.repair.graph.opsets import full_pads
from core.repair.rule import NodeRule
from core.repair.targets import EVERY, Targets


class Padding(NodeRule):
    code = "OP26"
    title = "A kind of Pad that TensorRT lacks"
    problem = (
        "Before 8.2 TensorRT pads only with zeros, on the last two axes of a picture. It wraps around only from 10."
    )
    remedy = "The border is gathered from the tensor, or joined on as a constant."
    signatures = ("only supports constant 0 padding", 'mode == "constant"', "convertOnnxPadding")
    operators = ("Pad",)
    rejected_by = Targets("each version that lacks the mode", EVERY.includes)

    def matches(self, node: Node, e: Edit) -> bool:
        mode = node.attrs.get("mode", "constant")
        if not e.target.before("8.2"):
            return mode == "wrap" and e.target.before("10")
        pads = np.reshape(full_pads(node, e), (2, -1))
        is_plain = mode == "constant" and not e.parameter(node, "value", 0)
        return not (is_plain and pads.shape[1] == 4 and not pads[:, :2].any() and pads.min() >= 0)

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, mode = node.inputs[0], node.attrs.get("mode", "constant")
        for axis, (first, last) in enumerate(np.reshape(full_pads(node, e), (2, -1)).T.tolist()):
            if min(first, last) < 0:
                x = e.slice(x, axis, max(-first, 0), last if last < 0 else END)
            first, last = max(first, 0), max(last, 0)
            if (first or last) and mode == "constant":
                border = e.Add(e.Mul(e.pick(x, axis, 0), 0), e.parameter(node, "value", 0))
                x = e.Concat(*[border] * first, x, *[border] * last, axis=axis)
            elif first or last:
                x = e.Gather(x, np.pad(np.arange(e.length(x, axis)), (first, last), mode), axis=axis)
        return x
