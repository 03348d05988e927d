from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx_graphsurgeon import Constant, Node

from core.repair.graph.document import Document
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import present, rewire
from core.repair.rule import GraphRule
from core.repair.targets import EVERY


class Double(GraphRule):
    code = "TY01"
    title = "64-bit floats"
    problem = (
        "The model holds DOUBLE values, which TensorRT rejects or narrows without a word. Mixed with floats, they "
        "also make the file invalid."
    )
    remedy = "They become 32-bit floats."
    signatures = ("Unsupported ONNX data type: DOUBLE",)
    targets = EVERY
    runs_first = True

    def find(self, document: Document) -> Sequence[Node] | None:
        sources = [node for node in document.nodes() if self.brings_double(node)]
        ports = [port for port in (*document.graph.inputs, *document.graph.outputs) if _is_double(port.dtype)]
        if ports or (
            sources and (document.target.before("8.5") or any(_mixes(node, document) for node in document.nodes()))
        ):
            return sources
        return None

    @staticmethod
    def brings_double(node: Node) -> bool:
        constants = [item for item in (*node.inputs, *node.attrs.values()) if isinstance(item, Constant)]
        return any(_is_double(item.dtype) for item in constants) or any(
            node.attrs.get(key) == onnx.TensorProto.DOUBLE for key in _TYPE_ATTRIBUTES
        )

    def apply(self, document: Document) -> None:
        e = Edit(document)
        for node in document.nodes():
            for tensor in node.inputs:
                if isinstance(tensor, Constant) and _is_double(tensor.dtype):
                    rewire(tensor, e.tensor(_narrowed(e.require(tensor))))
            for key, value in node.attrs.items():
                if isinstance(value, Constant) and _is_double(value.dtype):
                    node.attrs[key] = Constant(value.name, _narrowed(value.values))
                elif key in _TYPE_ATTRIBUTES and value == onnx.TensorProto.DOUBLE:
                    node.attrs[key] = onnx.TensorProto.FLOAT
        for graph in document.graphs():
            for port in (*graph.inputs, *graph.outputs):
                if _is_double(port.dtype):
                    port.dtype = np.dtype(np.float32)
                    if graph is document.graph:
                        document.interface_changes.append(f"{port.name} is now float32 instead of float64.")


_TYPE_ATTRIBUTES = ("to", "dtype", "stash_type", "output_datatype")


def _is_double(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype | type) and dtype == np.float64


def _narrowed(values: np.ndarray) -> np.ndarray:
    limit = np.finfo(np.float32).max
    return np.where(np.isfinite(values), np.clip(values, -limit, limit), values).astype(np.float32)


def _mixes(node: Node, document: Document) -> bool:
    kinds = {document.facts[tensor].dtype for tensor in present(node.inputs)}
    return node.op not in ("Pow", "Resize", "CastLike") and {np.dtype(np.float64), np.dtype(np.float32)} <= kinds
