import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import END, Edit
from core.repair.rule import NodeRule
from core.repair.targets import before


class Int64Sentinels(NodeRule):
    code = "TY03"
    title = "Slice bounds beyond 32 bits"
    problem = (
        "Exporters write the largest INT64 for 'to the end'. Old parsers narrow it to 32 bits, and fail or overflow."
    )
    remedy = "The bounds are clamped to 32 bits, which selects the same values."
    signatures = ("Unsupported ONNX data type: INT64",)
    operators = ("Slice",)
    mishandled_by = before("8.0")

    def matches(self, node: Node, e: Edit) -> bool:
        return any(abs(bound) > END for key in ("starts", "ends") for bound in e.parameter(node, key))

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        starts, ends = (np.clip(e.parameter(node, key), -END, END) for key in ("starts", "ends"))
        return e.Slice(
            node.inputs[0], starts=starts, ends=ends, axes=e.parameter(node, "axes"), steps=e.parameter(node, "steps")
        )
