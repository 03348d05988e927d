import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.parts.normalisation import standardise
from core.repair.rule import NodeRule
from core.repair.targets import LACKING, Targets


class GroupNormalization(NodeRule):
    code = "OP03"
    title = "InstanceNormalization and GroupNormalization"
    problem = (
        "TensorRT 8 runs InstanceNormalization in a plugin that needs cuDNN and its memory. Older parsers lack "
        "GroupNormalization or misread its newer form."
    )
    remedy = "They are written out in basic operators."
    operators = ("GroupNormalization", "InstanceNormalization")
    rejected_by = LACKING
    mishandled_by = Targets(
        "8.x for InstanceNormalization; versions before 10.13 for GroupNormalization",
        lambda target, name: target.version[0] == 8 if name == "InstanceNormalization" else target.before("10.13"),
    )

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, scale, bias = node.inputs
        space, epsilon = range(2, e.rank(x)), node.attrs.get("epsilon", 1e-5)
        if groups := node.attrs.get("num_groups"):
            result = e.Reshape(standardise(e, e.reshape(x, [0, groups, -1]), [2], epsilon)[0], e.vector(e.dims(x)))
            channels = e.length(x, 1)
            if e.length(scale, 0) != channels:  # opset 18 has one scale for each group
                scale, bias = (e.Gather(part, np.arange(channels) // (channels // groups)) for part in (scale, bias))
        else:
            result = standardise(e, x, space, epsilon)[0]
        scale, bias = (e.unsqueeze(part, *range(1, len(space) + 1)) for part in (scale, bias))
        return e.Add(e.Mul(result, scale), bias)
