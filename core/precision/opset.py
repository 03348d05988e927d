"""Moves a model up to the opset that a feature needs."""

import onnx

from core.errors import Refused
from core.model.interface import default_opset
from core.model.walk import node_label
from core.model.workbench import Workbench
from core.repair.graph.declined import Declined
from core.repair.graph.document import Document
from core.repair.graph.opsets import change_opset
from core.repair.targets import Target


def at_least_opset(model: onnx.ModelProto, workbench: Workbench, target: Target, opset: int) -> onnx.ModelProto:
    if default_opset(model) >= opset:
        return model
    document = Document(model, workbench, target, ())
    try:
        change_opset(document, opset)
    except Declined as error:
        cause = f"These settings need opset {opset}, which the model cannot be moved to: {error}."
        raise Refused(cause, f"Export it with opset {opset} or later.") from error
    needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    document.ir_version = max(document.ir_version, needed)
    moved, operators = document.export(), {node_label(node): node.op_type for node in model.graph.node}
    for node in moved.graph.node:  # a node that was only respelled keeps the name that its owner knows
        origin = document.prepared.labels.get(node.name, "")
        if operators.get(origin) == node.op_type:
            node.name = origin
            del operators[origin]
    return moved
