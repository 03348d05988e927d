from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional, present, schema_of
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class FusedActivation(NodeRule):
    code = "MS01"
    title = "ONNX Runtime's fused convolutions and products"
    problem = "The model was saved after ONNX Runtime had fused it into operators of its own."
    remedy = "They are split back into the standard operator and its activation."
    operators = ("com.microsoft.FusedConv", "com.microsoft.FusedGemm", "com.microsoft.FusedMatMul")
    mishandled_by = EVERY

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        own = {key: value for key, value in node.attrs.items() if not key.startswith("activation")}
        if node.op == "FusedMatMul":
            product = e.MatMul(
                *(_transposed(node, e, tensor, side) for tensor, side in zip(node.inputs, "AB", strict=True))
            )
            return e.Mul(product, own["alpha"]) if own.get("alpha", 1) != 1 else product
        result = e.total([e.op(node.op.removeprefix("Fused"), *present(node.inputs[:3]), **own), optional(node, 3)])
        if not (activation := node.attrs.get("activation")):
            return result
        if not schema_of(activation, e.document.opset):
            raise Declined(f"its activation {activation} is not a standard operator")
        names = ("min", "max") if activation == "Clip" else ("alpha", "beta")
        parameters = dict(zip(names, node.attrs.get("activation_params", ()), strict=False))
        parameters |= {
            key: node.attrs[f"activation_{key}"]
            for key in ("alpha", "beta", "gamma")
            if f"activation_{key}" in node.attrs
        }
        return e.op(activation, result, **parameters)


def _transposed(node: Node, e: Edit, x: Tensor, side: str) -> Tensor:
    if node.attrs.get(f"transBatch{side}"):
        x = e.move_axis(x, 0, -2)
    return e.move_axis(x, -1, -2) if node.attrs.get(f"trans{side}") and e.rank(x) > 1 else x
