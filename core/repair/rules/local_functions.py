from collections.abc import Sequence

from onnx_graphsurgeon import Node

from core.repair.graph.document import Document
from core.repair.rule import GraphRule
from core.repair.targets import before


class LocalFunctions(GraphRule):
    code = "VE03"
    title = "Functions defined in the model"
    problem = "The model defines functions of its own, which this parser takes for missing plugins."
    remedy = "Each call is replaced by the function's body."
    targets = before("10")
    runs_first = True

    def find(self, document: Document) -> Sequence[Node] | None:
        return [] if document.prepared.had_functions else None

    def apply(self, document: Document) -> None:
        document.prepared.had_functions = False  # they are inlined as a document is read
