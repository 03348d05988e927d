from collections.abc import Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import present
from core.repair.parts.functions import expand
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class FusedGelu(NodeRule):
    code = "MS02"
    title = "ONNX Runtime's GELU operators"
    problem = "The model was saved after ONNX Runtime had fused its activations into operators of its own."
    remedy = "They are written out in standard operators."
    operators = tuple(f"com.microsoft.{name}" for name in ("BiasGelu", "FastGelu", "Gelu", "QuickGelu"))
    mishandled_by = EVERY

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor | None]:
        x = e.total(present(node.inputs))
        if node.op == "QuickGelu":
            return [e.Mul(x, e.Sigmoid(e.Mul(x, node.attrs.get("alpha", 1.702))))]
        return expand(e, "Gelu", 20, [x], {"approximate": "tanh" if node.op == "FastGelu" else "none"})
