from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import present
from core.repair.rule import NodeRule
from core.repair.targets import Targets


class IntegerArithmetic(NodeRule):
    code = "TY06"
    title = "Integers in an operator that takes only floats"
    problem = "This TensorRT has the operator for floats alone."
    remedy = "It runs on floats, which are exact for integers up to 16 million."
    operators = ("ArgMax", "ArgMin", "Clip", "MatMul", "Pow", "Relu", "Resize", "Sign", "TopK")
    rejected_by = Targets(
        "versions before 10; Pow before 10.13; MatMul and Resize on every version",
        lambda target, name: target.before("10.13" if name == "Pow" else "10") or name in ("MatMul", "Resize"),
    )
    mishandled_by = Targets(
        "versions before 10, for MatMul, Relu and TopK",
        lambda target, name: target.before("10") and name in ("MatMul", "Relu", "TopK"),
    )

    def matches(self, node: Node, e: Edit) -> bool:
        return any(e.dtype(tensor) in (np.int32, np.int64) for tensor in _operands(node))

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        dtype, count = e.dtype(node.inputs[0]), len(_operands(node))
        working = dtype if dtype.kind == "f" else np.float32
        inputs = [
            e.cast(tensor, working) if tensor.name and slot < count + (node.op == "Clip") else tensor
            for slot, tensor in enumerate(node.inputs)
        ]
        first, *rest = e.copy(node, inputs)
        if node.op == "Pow" and dtype.kind != "f":  # the GPU's pow may land just short of the whole number
            first = e.Add(first, e.Mul(e.Sign(first), 0.01))
        return [e.cast(first, e.dtype(node.outputs[0])), *rest]


def _operands(node: Node) -> list[Tensor]:
    return present(node.inputs) if node.op in ("Clip", "MatMul", "Pow") else node.inputs[:1]
