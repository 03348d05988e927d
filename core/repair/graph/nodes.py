"""Reading GraphSurgeon nodes."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import onnx
from onnx_graphsurgeon import Graph, Node, Tensor

# Each output element depends on the same element of each input.
ELEMENTWISE = frozenset(
    [
        "Abs",
        "Acos",
        "Acosh",
        "Add",
        "And",
        "Asin",
        "Asinh",
        "Atan",
        "Atanh",
        "BitShift",
        "Cast",
        "Ceil",
        "Celu",
        "Clip",
        "Cos",
        "Cosh",
        "Div",
        "Elu",
        "Equal",
        "Erf",
        "Exp",
        "Floor",
        "Gelu",
        "Greater",
        "GreaterOrEqual",
        "HardSigmoid",
        "HardSwish",
        "Identity",
        "IsInf",
        "IsNaN",
        "LeakyRelu",
        "Less",
        "LessOrEqual",
        "Log",
        "Max",
        "Mean",
        "Min",
        "Mish",
        "Mod",
        "Mul",
        "Neg",
        "Not",
        "Or",
        "Pow",
        "Reciprocal",
        "Relu",
        "Round",
        "Selu",
        "Sigmoid",
        "Sign",
        "Sin",
        "Sinh",
        "Softplus",
        "Softsign",
        "Sqrt",
        "Sub",
        "Sum",
        "Tan",
        "Tanh",
        "Where",
        "Xor",
    ]
)
REDUCTIONS = frozenset(
    f"Reduce{kind}" for kind in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
)
# These only rearrange the values of their first input (Concat: of all).
REARRANGING = frozenset(
    [
        "Concat",
        "Expand",
        "Flatten",
        "Gather",
        "Identity",
        "Reshape",
        "Slice",
        "Split",
        "Squeeze",
        "Tile",
        "Transpose",
        "Unsqueeze",
    ]
)
RESHAPING = frozenset(("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"))
DATA_DEPENDENT = frozenset(("Compress", "NonMaxSuppression", "NonZero"))


def operator(node: Node) -> str:
    """Its name, with the domain in front unless that is ONNX's own."""
    return node.op if node.domain in (None, "", "ai.onnx") else f"{node.domain}.{node.op}"


def optional(node: Node, slot: int) -> Any:
    """An input, or None if it is left out."""
    return node.inputs[slot] if slot < len(node.inputs) and node.inputs[slot].name else None


def present(tensors: Iterable[Tensor]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor.name]


def producer(tensor: Tensor) -> Node | None:
    return tensor.inputs[0] if tensor.inputs else None


def unreshaped(tensor: Tensor) -> Tensor:
    """The tensor that this one merely gives another shape."""
    while (maker := producer(tensor)) and maker.op in RESHAPING:
        tensor = maker.inputs[0]
    return tensor


def is_copy_of(tensor: Tensor, source: Tensor) -> bool:
    maker = producer(tensor)
    return maker is not None and maker.op == "Identity" and maker.inputs[0] is source


def bodies(node: Node) -> list[Graph]:
    return [value for value in node.attrs.values() if isinstance(value, Graph)]


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        for body in bodies(node):
            yield from walk(body.nodes)


def reads(node: Node) -> list[Tensor]:
    """Its inputs, and the outer tensors that its subgraphs use."""
    found = present(node.inputs)
    for body in bodies(node):
        own = {tensor.name for tensor in body.inputs} | {out.name for inner in body.nodes for out in inner.outputs}
        found += [tensor for inner in body.nodes for tensor in reads(inner) if tensor.name not in own]
    return found


def needed_for(nodes: list[Node], outputs: Iterable[Tensor], given: Iterable[str] = ()) -> list[Node]:
    """Those of the sorted nodes that the outputs depend on, not looking behind the tensors named in `given`."""
    stop = set(given)
    wanted, kept = {tensor.name for tensor in outputs} - stop, []
    for node in reversed(nodes):
        if any(output.name in wanted for output in node.outputs):
            kept.append(node)
            wanted.update(tensor.name for tensor in reads(node) if tensor.name not in stop)
    return kept[::-1]


def rewire(old: Tensor, new: Tensor, readers: Iterable[Node] | None = None) -> None:
    for reader in list(old.outputs if readers is None else readers):
        for slot, tensor in enumerate(reader.inputs):
            if tensor is old:
                reader.inputs[slot] = new


def detach(node: Node) -> None:
    """Takes a discarded node out of its tensors' lists of readers and producers."""
    for body in bodies(node):
        for inner in body.nodes:
            detach(inner)
    node.inputs.clear()
    node.outputs.clear()


@functools.cache
def schema_of(name: str, opset: int) -> onnx.defs.OpSchema | None:
    """None for an operator that ONNX does not define at this opset."""
    try:
        schema = onnx.defs.get_schema(name, opset)
    except onnx.defs.SchemaError:
        return None
    return None if schema.deprecated else schema
