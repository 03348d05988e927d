import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined, NeedsFixedShape
from core.repair.graph.edit import Edit
from core.repair.graph.sizes import is_known
from core.repair.parts.interpolation import interpolation_matrix
from core.repair.rule import NodeRule
from core.repair.targets import EVERY, Targets


class Resize(NodeRule):
    code = "OP11"
    title = "A kind of Resize that TensorRT lacks"
    problem = (
        "TensorRT covers only some coordinate modes, filters and aspect policies, and TensorRT 8 ignores "
        "antialiasing without a word."
    )
    remedy = "The same interpolation is applied as one Gather or constant MatMul for each axis."
    signatures = (
        "only supports asymmetric resize",
        "Antialiasing is not supported",
        "transformationMode",
        "transformation modes",
        "keep_aspect_ratio_policy",
    )
    operators = ("Resize", "Upsample")
    mishandled_by = Targets("each version that lacks the mode", EVERY.includes)

    def matches(self, node: Node, e: Edit) -> bool:
        if e.document.opset < 11:
            return e.target.before("7.1") and "linear" in node.attrs.get("mode", "")
        return not _is_supported(node, e)

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, dtype = node.inputs[0], e.dtype(node.inputs[0])
        attributes = (
            node.attrs if e.document.opset >= 11 else {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}
        )
        if simpler := _equivalent_attributes(node, e):
            return e.Resize(*node.inputs, **simpler)
        x = x if node.attrs.get("mode", "nearest") == "nearest" or dtype.kind == "f" else e.cast(x, np.float32)
        outside = np.zeros([1] * e.rank(x), bool)
        for axis, count, scale, roi in _changed_axes(node, e):
            matrix = interpolation_matrix(attributes, e.length(x, axis), count, scale, roi)
            outside = outside | ~matrix.any(1).reshape([-1 if other == axis else 1 for other in range(e.rank(x))])
            if np.isin(matrix, (0, 1)).all():
                x = e.Gather(x, matrix.argmax(1), axis=axis)
            else:
                x = e.move_axis(e.MatMul(e.move_axis(x, axis, -1), matrix.T), -1, axis)
        if outside.any():
            x = e.Where(e.tensor(outside), node.attrs.get("extrapolation_value", 0.0), x)
        rounds = e.dtype(x) != dtype and (node.attrs.get("antialias") or node.attrs["mode"] == "cubic")
        return e.cast(e.clamp(e.Round(x), np.iinfo(dtype).min, np.iinfo(dtype).max) if rounds else x, dtype)


def _is_supported(node: Node, e: Edit) -> bool:
    target, get = e.target, node.attrs.get
    mode, coordinates = get("mode", "nearest"), get("coordinate_transformation_mode", "half_pixel")
    rounding = get("nearest_mode", "round_prefer_floor") if mode == "nearest" else None
    if get("antialias") or get("keep_aspect_ratio_policy", "stretch") != "stretch":
        return False
    if coordinates in ("half_pixel_symmetric", "tf_crop_and_resize") or (mode == "cubic" and target.before("8.5")):
        return False
    if coordinates == "tf_half_pixel_for_nn":
        return not target.before("8.0") and rounding in (None, "round_prefer_floor")
    if not target.before("8.0"):
        return True
    has_sizes = e.given(node, 3) is not None and not target.before("7.1")
    if mode == "nearest":
        return rounding == "floor" and (coordinates == "asymmetric" or (has_sizes and coordinates == "align_corners"))
    # 6.0 cannot interpolate a picture linearly, and 7.1 follows the coordinate mode only in this case.
    return has_sizes and coordinates != "asymmetric"


def _equivalent_attributes(node: Node, e: Edit) -> dict[str, Any]:
    """Without options that have no effect here, which needs no fixed shape. Empty if there are none."""
    attributes, scales = dict(node.attrs), e.given(node, 2)
    factors = e.value(scales) if scales else None
    if attributes.get("mode", "nearest") == "nearest" and attributes.get("antialias"):
        attributes["antialias"] = 0
    if (
        attributes.get("coordinate_transformation_mode") == "half_pixel_symmetric"
        and (not scales or (factors is not None and not (factors % 1).any()))
        and attributes.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    ):
        attributes["coordinate_transformation_mode"] = "half_pixel"
    return attributes if attributes != dict(node.attrs) else {}


def _changed_axes(node: Node, e: Edit) -> Iterator[tuple[int, int, float, tuple[float, float]]]:
    """For each axis that changes: the axis, its new length, its scale, and its crop."""
    x, scales = node.inputs[0], e.given(node, 2 if e.document.opset >= 11 else 1)
    scales = e.tensor(node.attrs["scales"]) if "scales" in node.attrs else scales
    axes = [axis % e.rank(x) for axis in node.attrs.get("axes", range(e.rank(x)))]
    crops = node.attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    regions = e.require(node.inputs[1]).reshape(2, -1).T.tolist() if crops else [[0, 1]] * len(axes)
    wanted = e.require(scales) if scales else e.document.facts[node.inputs[3]].value
    if wanted is None:
        raise Declined("its size depends on the data")
    policy = {"not_larger": min, "not_smaller": max}.get(node.attrs.get("keep_aspect_ratio_policy", ""))
    for axis, value, (start, end) in zip(axes, wanted.tolist(), regions, strict=True):
        if not policy and (start, end) == (0, 1) and value == (1 if scales else e.shape(x)[axis]):
            continue
        size = e.length(x, axis)
        if scales:
            scale, count = value, int(np.float32(value) * np.float32(size))
        elif not all(map(is_known, wanted if policy else [value])):
            raise NeedsFixedShape
        elif policy:
            scale = policy(
                np.float32(given) / np.float32(e.length(x, other)) for other, given in zip(axes, wanted, strict=True)
            )
            count = math.floor(scale * size + 0.5)
        else:
            scale, count = value / size, value
        yield axis, count, float(scale), (start, end)
