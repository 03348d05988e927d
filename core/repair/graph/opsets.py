"""Rewrites nodes from one opset to another.

ONNX's own version converter goes down only for a few operators, and changes what Upsample means on the way up.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined, DeclinedAt, NeedsOpset
from core.repair.graph.document import Document
from core.repair.graph.edit import END, Edit
from core.repair.graph.nodes import bodies, operator, optional, present, schema_of
from core.repair.graph.spelling import SLOTS

_RENAMED = {"Scatter": "ScatterElements", "Upsample": "Resize"}
_GRID_MODES = {"linear": "bilinear", "cubic": "bicubic"}
# Attributes that newer opsets added, and that change nothing for the types and uses that older ones allow.
_HARMLESS = {
    "saturate",
    "round_mode",
    "num_outputs",
    "consumed_inputs",
    "spatial",
    "is_test",
    "sorted",
    "seed",
    "precision",
}

Results: TypeAlias = Tensor | Sequence[Tensor | None]


def change_opset(document: Document, opset: int) -> None:
    """Raises DeclinedAt and leaves the document as it was if some node cannot follow."""
    source, results = document.opset, {}
    nodes = [node for node in document.nodes() if differs(node, source, opset)]
    for node in document.nodes() if nodes else ():
        for tensor in present(node.outputs):
            document.facts[tensor]  # inferred now, while the nodes still mean what they say
    edits = {id(node): Edit(document, node) for node in nodes}
    document.opset = document.facts.opset = opset
    try:
        for node in nodes:
            results[id(node)] = convert_node(node, edits[id(node)], source)
    except (Declined, NeedsOpset) as error:
        document.opset = document.facts.opset = source
        for e in edits.values():
            e.discard()
        raise DeclinedAt(node, str(error)) from error
    for graph in document.graphs():
        replaced = []
        for node in graph.nodes:
            replaced += edits[id(node)].replace(node, results[id(node)]) if id(node) in edits else [node]
        graph.nodes = replaced
    document.refresh()


def differs(node: Node, source: int, opset: int) -> bool:
    """Whether the operator's definition is another at the second opset."""
    old, new = schema_of(operator(node), source), schema_of(operator(node), opset)
    return old is not None and not bodies(node) and (new is None or new.since_version != old.since_version)


def convert_node(node: Node, e: Edit, source: int) -> Results:
    """The same computation in the document's opset, from a node written for `source`."""
    opset = e.document.opset
    name = node.op if schema_of(node.op, opset) else _RENAMED.get(node.op, node.op)
    schema = schema_of(name, opset)
    if schema is None:
        raise Declined(f"opset {opset} has no {name}")
    inputs, attributes = list(node.inputs), dict(node.attrs)
    for key, slot in SLOTS.get(node.op, {}).items():
        if optional(node, slot):
            attributes[key] = inputs[slot]
    if node.op in SLOTS:
        inputs = inputs[: 2 if node.op == "DFT" else 1]
    special = _SPECIAL.get(node.op)
    if special and (results := special(node, e, source, inputs, attributes)) is not None:
        return results
    if opset < 11:
        _make_axes_positive(node, e, attributes)
    for key in set(attributes) - set(schema.attributes) - set(SLOTS.get(name, ())):
        if not _is_default(node, key, attributes.pop(key), source):
            raise Declined(f"opset {opset} cannot express its {key}")
    while inputs and not (isinstance(inputs[-1], np.ndarray) or inputs[-1].name):
        inputs.pop()
    if len(inputs) > schema.max_input:
        raise Declined(f"opset {opset} takes fewer inputs for {name}")
    made = e.op(name, *inputs, outputs=len(node.outputs), **attributes)
    return made if len(node.outputs) > 1 else [made]


def _is_default(node: Node, key: str, value: Any, source: int) -> bool:
    schema = schema_of(node.op, source)
    if key in _HARMLESS or (key == "dilations" and set(value) <= {1}):
        return True
    default = schema.attributes[key].default_value if schema and key in schema.attributes else None
    if default is None or not default.type:
        return False
    expected = onnx.helper.get_attribute_value(default)
    return bool(value == (expected.decode() if isinstance(expected, bytes) else expected))


def _make_axes_positive(node: Node, e: Edit, attributes: dict[str, Any]) -> None:
    if attributes.get("axis", 0) < 0:
        attributes["axis"] += e.rank(node.inputs[0])
    if "axes" in attributes and min(axes := e.parameter(node, "axes"), default=0) < 0:
        rank = e.rank(node.inputs[0]) + len(axes) * (node.op == "Unsqueeze")
        attributes["axes"] = [axis % rank for axis in axes]


# Each of these either returns the results, or adjusts the inputs and attributes and returns None.


def _softmax(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    """Before opset 13 the axis and all after it are normalised together."""
    x, was_flat = inputs[0], source < 13
    if not was_flat and attributes.get("axis", -1) == -1 and e.document.opset >= 11:
        return e.op(node.op, x, axis=-1)
    last = e.rank(x) - 1
    axis = attributes.get("axis", 1 if was_flat else -1) % e.rank(x)
    if axis == last or was_flat == (e.document.opset < 13):
        return e.op(node.op, x, axis=axis)
    if was_flat:
        return e.Reshape(e.op(node.op, e.Flatten(x, axis=axis), axis=1), e.Shape(x))
    return e.move_axis(e.op(node.op, e.move_axis(x, axis, last), axis=last), last, axis)


def _shape(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    return sliced_shape(node, e) if attributes else None


def sliced_shape(node: Node, e: Edit) -> Tensor:
    return e.Slice(
        e.Shape(node.inputs[0]), starts=[node.attrs.get("start", 0)], ends=[node.attrs.get("end", END)], axes=[0]
    )


def _split(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    count, axis = len(node.outputs), attributes.get("axis", 0)
    if "split" not in attributes and e.document.opset >= 18:
        attributes["num_outputs"] = count
    elif "num_outputs" in attributes and isinstance(
        size := (e.document.facts[inputs[0]].shape or [None] * 8)[axis], int
    ):
        each = math.ceil(size / count)
        attributes["split"] = [each] * (count - 1) + [size - each * (count - 1)]
    return None


def _reshape(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    wanted = e.value(inputs[1]) if attributes.get("allowzero") else None
    if wanted is None or wanted.all():  # an engine's dynamic sizes are at least 1
        attributes.pop("allowzero", None)
    return None


def _reduce(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    has_axes = "axes" in attributes and e.document.facts[e.tensor(attributes["axes"])].count != 0
    if attributes.pop("noop_with_empty_axes", 0) and not has_axes:
        return e.op(node.op, e.unsqueeze(inputs[0], 0), axes=[0], keepdims=0)
    if not has_axes:
        attributes.pop("axes", None)
    return None


def _pad(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    if optional(node, 3):
        attributes["pads"] = full_pads(node, e)
    if attributes.get("mode") == "wrap" and e.document.opset < 19:
        raise Declined(f"opset {e.document.opset} cannot wrap")
    return None


def full_pads(node: Node, e: Edit) -> list[int]:
    """A Pad's amounts for every axis: all the beginnings, then all the ends."""
    rank, given = e.rank(node.inputs[0]), e.parameter(node, "pads")
    axes = e.require(node.inputs[3]) if optional(node, 3) else np.arange(rank)
    pads = np.zeros((2, rank), int)
    pads[:, axes] = np.reshape(given, (2, -1))
    return pads.ravel().tolist()


def _resize(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    nothing, opset = np.zeros(0, np.float32), e.document.opset
    if source < 11:
        scales = e.tensor(attributes.pop("scales") if node.op == "Upsample" else inputs[1], np.float32)
        inputs[1:] = [scales] if opset < 11 else [nothing, scales]
        if opset >= 11:
            attributes.update(coordinate_transformation_mode="asymmetric", nearest_mode="floor")
        return None
    given = [e.given(node, 2), e.given(node, 3)]
    if axes := attributes.pop("axes", None) if opset < 18 else None:
        whole = [e.tensor(np.ones(e.rank(inputs[0]), np.float32)), e.Shape(inputs[0])]
        order = np.arange(e.rank(inputs[0]))
        order[axes] = np.arange(len(axes)) + len(order)
        given = [
            part and e.Gather(e.Concat(rest, part, axis=0), order) for part, rest in zip(given, whole, strict=True)
        ]
    scales, sizes = given
    if attributes.get("coordinate_transformation_mode") == "half_pixel_symmetric" and opset < 19:
        raise Declined(f"opset {opset} has no half_pixel_symmetric")
    if opset >= 11:
        absent = nothing if opset < 13 else e.tensor(None)
        inputs[1:] = [optional(node, 1) or absent, scales or absent, e.tensor(sizes)]
        return None
    rounding = (
        attributes.pop("nearest_mode", "round_prefer_floor")
        if attributes.get("mode", "nearest") == "nearest"
        else "floor"
    )
    if (attributes.pop("coordinate_transformation_mode", "half_pixel"), rounding) != ("asymmetric", "floor"):
        raise Declined("opset 10 has only asymmetric coordinates")
    if scales is None:
        ratios = zip(e.fixed(node.outputs[0], slice(1, None)), e.fixed(inputs[0], slice(1, None)), strict=True)
        scales = e.tensor([1.0, *(after / before for after, before in ratios)])
    return e.Resize(inputs[0], scales, mode=attributes.get("mode", "nearest"))


def _grid_sample(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    names = _GRID_MODES if e.document.opset < 20 else {old: new for new, old in _GRID_MODES.items()}
    if "mode" in attributes:
        attributes["mode"] = names.get(attributes["mode"], attributes["mode"])
    return None


def _roi_align(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    mode = attributes.pop("coordinate_transformation_mode", "half_pixel" if source >= 16 else "output_half_pixel")
    if e.document.opset >= 16 or mode == "half_pixel":
        attributes["coordinate_transformation_mode"] = mode
    return None


def _dropout(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    if optional(node, 2) and e.require(inputs[2]).any():
        raise Declined("it is in training mode")
    keeps_all = e.Expand(True, e.Shape(inputs[0])) if node.outputs[1:] and e.document.is_used(node.outputs[1]) else None
    return [inputs[0], keeps_all]


def _gemm(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    if not optional(node, 2) and e.document.opset < 11:
        inputs[2:] = [np.zeros(1, e.dtype(inputs[0]))]
    return None


def _extreme(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    """These take integers only from opset 12, or 14 for Relu."""
    if e.document.opset >= 14 or e.document.facts[inputs[0]].dtype is None or e.dtype(inputs[0]).kind == "f":
        return None
    lows = {"Max": inputs[1:], "Relu": [0], "Clip": [attributes.get("min")]}.get(node.op, [])
    highs = {"Min": inputs[1:], "Clip": [attributes.get("max")]}.get(node.op, [])
    result = inputs[0]
    for combine, limits in ((e.maximum, lows), (e.minimum, highs)):
        for limit in limits:
            result = result if limit is None else combine(result, limit)
    return result


def _pow(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    if e.document.opset < 12 and e.dtype(inputs[0]).kind == "f":
        inputs[1] = e.cast(inputs[1], e.dtype(inputs[0]))
    return None


def _quantisation(node: Node, e: Edit, source: int, inputs: list[Any], attributes: dict[str, Any]) -> Results | None:
    if e.document.facts[inputs[1]].count == 1 and e.document.opset < 13:
        attributes.pop("axis", None)
    if (kind := attributes.pop("output_dtype", 0)) and node.op == "QuantizeLinear" and not optional(node, 2):
        inputs[2:] = [np.zeros(e.fixed(inputs[1]), onnx.helper.tensor_dtype_to_np_dtype(kind))]
    return None


_SPECIAL: dict[str, Callable[[Node, Edit, int, list[Any], dict[str, Any]], Results | None]] = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), _softmax),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    **dict.fromkeys(("Min", "Max", "Clip", "Relu"), _extreme),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), _quantisation),
    **{name: _reduce for name in SLOTS if name.startswith("Reduce")},
    "Dropout": _dropout,
    "Gemm": _gemm,
    "GridSample": _grid_sample,
    "Pad": _pad,
    "Pow": _pow,
    "Reshape": _reshape,
    "RoiAlign": _roi_align,
    "Shape": _shape,
    "Split": _split,
}
