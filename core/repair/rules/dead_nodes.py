from collections.abc import Sequence

from onnx_graphsurgeon import Node

from core.repair.graph.document import Document
from core.repair.graph.nodes import needed_for, operator
from core.repair.rule import GraphRule
from core.repair.targets import EVERY


class DeadNodes(GraphRule):
    code = "SH07"
    title = "Unsupported nodes that no output needs"
    problem = "The parser reads every node, and fails on one that it lacks even when nothing uses its result."
    remedy = "Nodes that no output depends on are removed."
    targets = EVERY
    runs_first = True

    def find(self, document: Document) -> Sequence[Node] | None:
        graph = document.graph
        lacking = [node for node in graph.nodes if document.target.lacks(operator(node))]
        alive = set(map(id, needed_for(graph.nodes, graph.outputs))) if lacking else set()
        return [node for node in lacking if id(node) not in alive] or None

    def apply(self, document: Document) -> None:
        document.remove_unused_nodes()
