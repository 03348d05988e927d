from collections.abc import Sequence

from onnx_graphsurgeon import Node

from core.repair.graph.document import Document
from core.repair.graph.opsets import change_opset, differs
from core.repair.rule import GraphRule
from core.repair.targets import EVERY


class NewOpset(GraphRule):
    code = "VE01"
    title = "An opset newer than the parser"
    problem = (
        "The parser reads operators by the rules of an older opset, and ignores what it does not know. That can "
        "change the answers with no error."
    )
    remedy = "Each node is rewritten for the newest opset that the parser knows."
    targets = EVERY

    def find(self, document: Document) -> Sequence[Node] | None:
        newest = document.target.max_opset
        if document.opset <= newest:
            return None
        return [node for node in document.nodes() if differs(node, document.opset, newest)]

    def apply(self, document: Document) -> None:
        change_opset(document, document.target.max_opset)
