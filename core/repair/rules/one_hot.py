from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class OneHot(NodeRule):
    code = "OP29"
    title = "OneHot and Hardmax"
    problem = "TensorRT has OneHot only from 8.5, and Hardmax from 10."
    remedy = "The index is compared with every position."
    operators = ("Hardmax", "OneHot")
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x = node.inputs[0]
        if node.op == "OneHot":
            axis, depth = node.attrs.get("axis", -1), int(e.require(node.inputs[1]).item())
            hits = e.Equal(e.unsqueeze(e.positive(x, depth), axis), e.arange(depth, axis, e.rank(x) + 1))
            return e.Where(hits, e.pick(node.inputs[2], 0, 1), e.pick(node.inputs[2], 0, 0))
        flattens = e.document.opset < 13
        scores, axis = (
            (e.Flatten(x, axis=node.attrs.get("axis", 1)), 1) if flattens else (x, node.attrs.get("axis", -1))
        )
        hits = e.Equal(e.ArgMax(scores, axis=axis), e.arange(e.dim(scores, axis), axis, e.rank(scores)))
        return e.reshape(e.cast(hits, e.dtype(x)), e.dims(x))
