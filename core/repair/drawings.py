"""Draws the graph before and after each repair, at the first node that it changed."""

from collections.abc import Mapping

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
        made = _made_from(changed, new, repaired.origins) if changed else []
        nearby = around(old, [changed] if changed else _start(old), 1)
        centre = made[:_MOST_MADE] or _survivors(nearby, new) * bool(changed) or _start(new)
        before = draw(old, nearby, [changed.label] if changed else [], old_types)
        after = draw(new, around(new, centre, 1 if made or not changed else 0), {n.label for n in made}, new_types)
        return Comparison(f"{finding.code} {finding.title}", _caption(finding, changed, len(made)), before, after)

    return RepairsDrawn({finding.code: compare(finding) for finding in findings})


def _start(index: NodeIndex) -> list[NodeOutline]:
    return [node for port in index.graphs[0].inputs[:3] for node in index.readers(port.name)[:1]] or index.nodes[:1]


def _made_from(node: NodeOutline, new: NodeIndex, origins: Mapping[str, str]) -> list[NodeOutline]:
    """The nodes of an inlined body count as made from the node that held it."""
    inner = (item for _, body in node.subgraphs for graph in body.all_graphs() for item in graph.nodes)
    labels = {node.label, *(item.label for item in inner)}
    return [item for item in new.nodes if origins.get(item.label, item.label) in labels]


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
