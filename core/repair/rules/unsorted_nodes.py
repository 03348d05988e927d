from collections.abc import Sequence

from onnx_graphsurgeon import Node

from core.repair.graph.document import Document
from core.repair.rule import GraphRule
from core.repair.targets import EVERY


class UnsortedNodes(GraphRule):
    code = "SH06"
    title = "Nodes out of order"
    problem = (
        "A node comes before the one that it reads from. ONNX forbids that, and some parsers and tools stop on it."
    )
    remedy = "The nodes are sorted."
    signatures = ("must be topologically sorted", "Failed to sort model topologically")
    targets = EVERY
    runs_first = True

    def find(self, document: Document) -> Sequence[Node] | None:
        return [] if document.prepared.was_unsorted else None

    def apply(self, document: Document) -> None:
        document.prepared.was_unsorted = False  # a document is sorted as it is read
