"""Draws the graph before and after each repair, at the first node that it changed."""

import onnx

from core.model.describe import index_of, tensor_types
from core.model.drawing import around, draw
from core.model.index import NodeIndex
from core.model.outline import NodeOutline
from core.repair.comparison import Comparison, RepairsDrawn
from core.repair.findings import Action, Finding
from core.repair.repair import Repaired
from core.units import count_of

_MOST_MADE = 40


def draw_repairs(original: onnx.ModelProto, repaired: Repaired) -> RepairsDrawn:
    findings = [finding for finding in repaired.diagnosis.findings if finding.action is Action.REPAIRED]
    if not findings or not original.graph.node:
        return RepairsDrawn({})
    old, new = index_of(original), index_of(repaired.model)
    old_types, new_types = tensor_types(original).by_name, tensor_types(repaired.model).by_name

    def compare(finding: Finding) -> Comparison:
        changed = next(filter(None, map(old.by_label.get, finding.nodes)), None)
        node = changed or next((node for node in old.nodes if node.operator != "Constant"), old.nodes[0])
        made = [item for item in new.nodes if repaired.origins.get(item.label, item.label) == node.label]
        shown = made[:_MOST_MADE]
        nearby = around(old, [node], 1)
        before = draw(old, nearby, [node.label] if changed else [], old_types)
        after_nodes = around(new, shown, 1) if made else _survivors(nearby, new)
        after = draw(new, after_nodes, [item.label for item in shown if changed], new_types)
        return Comparison(f"{finding.code} {finding.title}", _caption(finding, changed, len(made)), before, after)

    return RepairsDrawn({finding.code: compare(finding) for finding in findings})


def _survivors(nearby: list[NodeOutline], new: NodeIndex) -> list[NodeOutline]:
    """What now stands where a node was removed."""
    tensors = [name for node in nearby for name in node.outputs]
    found = [*map(new.makers.get, tensors), *(reader for name in tensors for reader in new.readers(name)[:3])]
    return list({id(node): node for node in found if node}.values())[:_MOST_MADE]


def _caption(finding: Finding, changed: NodeOutline | None, made: int) -> str:
    if not changed:
        return f"{finding.remedy} It concerns the whole model, whose start is shown."
    which = f", the first of {len(finding.nodes):,} nodes," * (len(finding.nodes) > 1)
    outcome = f"is now {count_of(made, 'node')}" if made else "is gone"
    rest = f", of which {_MOST_MADE} are shown" * (made > _MOST_MADE)
    return f"{finding.remedy} After all repairs, '{changed.label}'{which} {outcome}{rest}."
