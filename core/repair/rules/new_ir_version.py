import math
from collections.abc import Sequence

from onnx_graphsurgeon import Node

from core.repair.graph.document import Document
from core.repair.rule import GraphRule
from core.repair.targets import before


class NewIrVersion(GraphRule):
    code = "VE02"
    title = "A file format newer than the parser"
    problem = "The file's IR version is newer than the parser's, which warns and may then miss weights."
    remedy = "The file is written in the parser's own IR version."
    targets = before("8.0")

    def find(self, document: Document) -> Sequence[Node] | None:
        return [] if document.ir_version > (document.target.max_ir_version or math.inf) else None

    def apply(self, document: Document) -> None:
        document.ir_version = document.target.max_ir_version or document.ir_version
