from collections.abc import Sequence
from typing import Any

from onnx_graphsurgeon import Constant, Node, Tensor

from core.model.tensors import format_dims
from core.repair.graph.document import Document
from core.repair.graph.edit import Edit
from core.repair.graph.sizes import symbols
from core.repair.rule import GraphRule
from core.repair.targets import EVERY


class FixedDimensions(GraphRule):
    code = "SH02"
    title = "A dynamic size that has one value"
    problem = (
        "An input is declared dynamic, but only one size is wanted or possible: a Reshape may have it baked in, or "
        "another repair may need it."
    )
    remedy = "The size is written into the model, so that everything that follows from it is known."
    signatures = ("reshape would change volume", "reshape changes volume")
    targets = EVERY
    runs_first = True

    def find(self, document: Document) -> Sequence[Node] | None:
        if not any(_fixed_shape(port, document) for port in document.graph.inputs):
            return None
        return [node for node in document.graph.nodes if node.op == "Reshape" and _bakes_a_size(node, Edit(document))]

    def apply(self, document: Document) -> None:
        for port in document.graph.inputs:
            if shape := _fixed_shape(port, document):
                port.shape = shape
                if document.ranges[port.name].guess:
                    sizes = format_dims([size if _is_size(size) else None for size in shape])
                    document.interface_changes.append(f"{port.name} is now fixed at {sizes}.")


def _is_size(dim: object) -> bool:
    return isinstance(dim, int) and dim >= 0


def _fixed_shape(port: Tensor, document: Document) -> list[Any] | None:
    """None if nothing more is fixed than already."""
    if port.shape is None or port.name not in document.ranges:
        return None
    shapes = document.ranges[port.name].shapes
    shape = [low if low == high else dim for dim, low, high in zip(port.shape, shapes.min, shapes.max, strict=True)]
    return shape if shape != list(port.shape) else None


def _bakes_a_size(node: Node, e: Edit) -> bool:
    if not isinstance(node.inputs[1], Constant) or e.require(node.inputs[1]).min(initial=1) <= 0:
        return False
    return any(symbol.source for size in e.document.facts[node.inputs[0]].shape or () for symbol in symbols(size))
