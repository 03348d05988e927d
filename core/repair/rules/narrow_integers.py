from collections.abc import Sequence

import numpy as np
import onnx
from onnx_graphsurgeon import Constant, Graph, Node, Tensor

from core.repair.graph.declined import DeclinedAt
from core.repair.graph.document import Document
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import ELEMENTWISE, REARRANGING, bodies, operator, present, producer
from core.repair.rule import GraphRule
from core.repair.targets import EVERY


class NarrowIntegers(GraphRule):
    code = "TY02"
    title = "uint8 and other narrow or unsigned integers"
    problem = (
        "TensorRT has no 16-bit or unsigned integers. From 8.5 it takes uint8, but only as an input or output "
        "right beside a Cast to or from float."
    )
    remedy = (
        "The same values travel in a wider type, and wrap around as before. Inputs and outputs keep their type "
        "where TensorRT allows."
    )
    signatures = (
        "Unsupported ONNX data type: UINT",
        "Unsupported ONNX data type: INT16",
        "legalUINT8",
        "validateUInt8",
        "has type UInt8 but",
    )
    targets = EVERY

    def find(self, document: Document) -> Sequence[Node] | None:
        e = Edit(document)
        if not _may_have_any(document):
            return None
        nodes = [node for node in document.nodes() if _is_at_fault(node, e)]
        return (
            nodes
            if nodes or any(_is_narrow(port, e) and not _may_stay(port, e) for port in document.graph.inputs)
            else None
        )

    def apply(self, document: Document) -> None:
        e = Edit(document)
        faulty = {id(node) for node in self.find(document) or ()}
        tensors = [t for node in document.nodes() if id(node) in faulty for t in present([*node.inputs, *node.outputs])]
        tensors += [port for graph in document.graphs() for port in (*graph.inputs, *graph.outputs)]
        narrow = {tensor.name: e.dtype(tensor) for tensor in tensors if _is_narrow(tensor, e)}
        for node in document.nodes():
            if id(node) in faulty and node.op not in _KNOWN:
                raise DeclinedAt(node, "it has no form for wider integers")
            if id(node) not in faulty and any(
                _changes_type(tensor, e, faulty) for tensor in node.inputs if tensor.name in narrow
            ):
                raise DeclinedAt(node, "it needs its integers as they are")
        _Widener(document, narrow, faulty).run()


_NARROW = {np.dtype(name) for name in ("uint8", "int8", "uint16", "int16", "uint32", "uint64")}
_WRAPPING = {"Abs", "Add", "Mul", "Neg", "Sub"}
_KNOWN = {
    *ELEMENTWISE,
    *REARRANGING,
    *[
        "ArgMax",
        "ArgMin",
        "CastLike",
        "Compress",
        "ConstantOfShape",
        "DepthToSpace",
        "GatherElements",
        "GatherND",
        "If",
        "Loop",
        "MaxPool",
        "NonZero",
        "Pad",
        "ReduceMax",
        "ReduceMin",
        "Resize",
        "ScatterElements",
        "ScatterND",
        "Shape",
        "Size",
        "SpaceToDepth",
        "TopK",
        "Trilu",
        "Upsample",
    ],
} - {"BitShift"}


def _may_have_any(document: Document) -> bool:
    """Answers without inferring types, which most models never need."""
    codes = {onnx.helper.np_dtype_to_tensor_dtype(dtype) for dtype in _NARROW}
    sources = list(document.graph.inputs)
    for node in document.nodes():
        if node.op == "Cast" and node.attrs["to"] in codes:
            return True
        sources += [item for item in (*node.inputs, *node.attrs.values()) if isinstance(item, Constant)]
    return any(isinstance(tensor.dtype, np.dtype) and tensor.dtype in _NARROW for tensor in sources)


def _is_narrow(tensor: Tensor, e: Edit) -> bool:
    return e.document.facts[tensor].dtype in _NARROW


def _may_stay(port: Tensor, e: Edit) -> bool:
    if e.dtype(port) == np.int8:
        return all(node.op.endswith("uantizeLinear") for node in (*port.inputs, *port.outputs))
    return e.dtype(port) == np.uint8 and not e.target.before("8.5")


def _changes_type(tensor: Tensor, e: Edit, faulty: set[int]) -> bool:
    maker = producer(tensor)
    return id(maker) in faulty if maker else not isinstance(tensor, Constant) and not _may_stay(tensor, e)


def _is_at_fault(node: Node, e: Edit) -> bool:
    # Quantisation has rules of its own, and a plugin knows its own types.
    if node.op.endswith("uantizeLinear") or e.target.lacks(operator(node)):
        return False
    narrow = [tensor for tensor in present([*node.inputs, *node.outputs]) if _is_narrow(tensor, e)]
    if node.op == "Cast" and len(narrow) == 1 and any(outer is node for outer in _edge_casts(narrow[0], e)):
        other = node.outputs[0] if narrow[0] is node.inputs[0] else node.inputs[0]
        return e.document.facts[other].dtype not in (np.float32, np.float16)
    return bool(narrow)


def _edge_casts(port: Tensor, e: Edit) -> list[Node]:
    """The nodes of the main graph that touch a uint8 input or output which may stay as it is."""
    graph = e.document.graph
    is_input = any(port is known for known in graph.inputs)
    is_final = any(port is known for known in graph.outputs) and not port.outputs
    if not (is_input or is_final) or not _may_stay(port, e):
        return []
    touching = set(map(id, port.outputs if is_input else port.inputs))
    return [node for node in graph.nodes if id(node) in touching]


class _Widener:
    def __init__(self, document: Document, narrow: dict[str, np.dtype], faulty: set[int]) -> None:
        self._document = document
        self._narrow = narrow
        self._faulty = faulty
        self._wide: dict[str, Tensor] = {}

    def run(self) -> None:
        document, e = self._document, Edit(self._document)
        for port in document.graph.inputs:
            if port.name in self._narrow and _may_stay(port, e):
                self._wide[port.name] = e.cast(port, self._carrier(port))
            elif port.name in self._narrow:
                self._retype(port, is_public=True)
        self._widen(document.graph)
        document.graph.nodes[:0] = e.nodes

    def _carrier(self, tensor: Tensor) -> np.dtype:
        size = self._narrow[tensor.name].itemsize
        is_old = self._document.target.before("7.1")  # it cannot cast integers to float
        return np.dtype(np.float32 if size == 1 or (size == 2 and is_old) else np.int32 if size == 2 else np.int64)

    def _retype(self, port: Tensor, is_public: bool) -> None:
        port.dtype = self._carrier(port)
        self._document.facts.assume(port, dtype=port.dtype, value=None)
        if is_public:
            self._document.interface_changes.append(
                f"{port.name} is now {port.dtype} instead of {self._narrow[port.name]}, with the same values."
            )

    def _widen(self, graph: Graph) -> None:
        is_main, nodes = graph is self._document.graph, []
        for port in () if is_main else graph.inputs:
            if port.name in self._narrow:
                self._retype(port, is_public=False)
        for node in graph.nodes:
            for body in bodies(node):
                self._widen(body)
            nodes += self._widen_node(node, is_main) if id(node) in self._faulty else [node]
        graph.nodes = nodes

    def _widen_node(self, node: Node, is_main: bool) -> list[Node]:
        e = Edit(self._document, node)
        inputs = [self._widened(tensor, e) for tensor in node.inputs]
        results = self._compute(node, inputs, e)
        for index, output in enumerate(node.outputs):
            if output.name in self._narrow and output.name in self._document.output_names:
                if is_main and _may_stay(output, e):
                    self._wide[output.name] = results[index]
                    results[index] = e.Cast(results[index], to=onnx.TensorProto.UINT8)
                else:
                    self._retype(output, is_main)
        return e.replace(node, results)

    def _widened(self, tensor: Tensor, e: Edit) -> Tensor:
        if isinstance(tensor, Constant) and tensor.name in self._narrow:
            return e.tensor(e.require(tensor).astype(self._carrier(tensor)))
        return self._wide.get(tensor.name, tensor)

    def _compute(self, node: Node, inputs: list[Tensor], e: Edit) -> list[Tensor]:
        output = node.outputs[0]
        if output.name not in self._narrow:
            return [e.cast(inputs[0], e.dtype(output))] if node.op == "Cast" else e.copy(node, inputs)
        dtype, carrier = self._narrow[output.name], self._carrier(output)
        if node.op in ("Cast", "CastLike"):
            fits = node.name in self._document.exact_casts or np.can_cast(
                self._narrow.get(node.inputs[0].name, e.dtype(inputs[0])), dtype
            )
            whole = inputs[0] if fits or e.dtype(inputs[0]).kind != "f" else e.cast(inputs[0], np.int32)
            return [e.cast(whole if fits else _wrapped(e, whole, dtype), carrier)]
        if node.op == "ConstantOfShape":
            return [e.Expand(node.attrs["value"].values.astype(carrier).reshape(()), inputs[0])]
        if node.op == "Mod" and carrier.kind == "f":
            return [e.cast(e.copy(node, [e.cast(tensor, np.int32) for tensor in inputs])[0], carrier)]
        if node.op in ("Resize", "Upsample"):
            # ONNX Runtime rounds a cubic or antialiased result, and cuts the fraction off any other.
            rounds = node.attrs.get("mode") == "cubic" or node.attrs.get("antialias")
            resized = e.copy(node, [e.cast(inputs[0], np.float32), *inputs[1:]])[0]
            resized = e.clamp(e.Round(resized), np.iinfo(dtype).min, np.iinfo(dtype).max) if rounds else resized
            return [
                e.cast(
                    resized if node.attrs.get("mode", "nearest") == "nearest" else e.cast(resized, np.int32), carrier
                )
            ]
        results = e.copy(node, inputs)
        if node.op == "Div":
            results[0] = e.cast(e.cast(results[0], np.int64), carrier)
        return [_wrapped(e, results[0], dtype)] if node.op in _WRAPPING else results


def _wrapped(e: Edit, whole: Tensor, dtype: np.dtype) -> Tensor:
    if dtype.itemsize > 2:  # TensorRT may compute in 32 bits, where this modulus does not exist
        return whole
    low, span = int(np.iinfo(dtype).min), 256**dtype.itemsize
    shifted = e.Sub(whole, low) if low else whole
    if e.dtype(whole).kind == "f":
        rest = e.Sub(shifted, e.Mul(e.Floor(e.Div(shifted, span)), span))
    else:
        rest = e.Mod(shifted, span)
    return e.Add(rest, low) if low else rest
