"""The closest that ONNX Runtime can get to an original model that it cannot load."""

from collections.abc import Iterator

import onnx

from core.model.interface import default_opset
from core.model.workbench import Workbench
from core.repair.graph.document import Document
from core.repair.rewriter import Rewriter
from core.repair.rule import all_rules
from core.repair.rules.double import Double
from core.repair.rules.new_opset import NewOpset
from core.repair.rules.standard_function import StandardFunction
from core.repair.targets import find_target

_OLD_ENOUGH = "10.13"  # a target whose opset every supported ONNX Runtime knows


def stand_ins(model: onnx.ModelProto, workbench: Workbench) -> Iterator[tuple[onnx.ModelProto, str]]:
    """Each with how it differs from the original."""
    target = find_target(_OLD_ENOUGH)
    document = Document(model, workbench, target, ())
    changes = []
    if any(Double.brings_double(node) for node in document.nodes()) or Double().find(document) is not None:
        Double().apply(document)
        document.refresh()
        changes.append("its doubles as floats")
    if default_opset(model) > target.max_opset:
        others = {rule.code for rule in all_rules()} - {NewOpset.code, StandardFunction.code}
        Rewriter(document, None, others).run()
        changes.append(f"its operators written for opset {document.opset}")
    if changes:
        yield document.export(), " and ".join(changes)
