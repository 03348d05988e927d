from collections.abc import Sequence

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.document import Document
from core.repair.rule import GraphRule
from core.repair.targets import EVERY


class UnknownRank(GraphRule):
    code = "SH01"
    title = "An input with no shape"
    problem = "An input does not say how many dimensions it has, and TensorRT reads it as a single number."
    remedy = "The shape that was given or guessed is written into the model."
    signatures = ("number of spatial dimensions and the kernel shape",)
    targets = EVERY
    runs_first = True

    def find(self, document: Document) -> Sequence[Node] | None:
        ports = _shapeless(document)
        return [reader for port in ports for reader in port.outputs] if ports else None

    def apply(self, document: Document) -> None:
        for port in _shapeless(document):
            shapes = document.ranges[port.name].shapes
            port.shape = [low if low == high else None for low, high in zip(shapes.min, shapes.max, strict=True)]


def _shapeless(document: Document) -> list[Tensor]:
    return [port for port in document.graph.inputs if port.shape is None and port.name in document.ranges]
