from collections.abc import Sequence

from onnx_graphsurgeon import Node

from core.repair.graph.document import Document
from core.repair.rule import GraphRule
from core.repair.targets import before


class UnusedInput(GraphRule):
    code = "SH05"
    title = "An input that nothing reads"
    problem = "Old versions stop with 'Unused Input'."
    remedy = "The input is removed."
    targets = before("8.0")

    def find(self, document: Document) -> Sequence[Node] | None:
        return None if all(map(document.is_used, document.graph.inputs)) else []

    def apply(self, document: Document) -> None:
        for port in document.graph.inputs:
            if not document.is_used(port):
                document.interface_changes.append(f"The input {port.name} is gone, since nothing read it.")
        document.graph.inputs = list(filter(document.is_used, document.graph.inputs))
