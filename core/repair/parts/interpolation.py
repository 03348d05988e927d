"""The weights with which Resize mixes its input, along one axis."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from core.repair.graph.declined import Declined

_MAX_WEIGHTS = 1 << 24


def interpolation_matrix(
    attributes: Mapping[str, Any], size: int, count: int, scale: float, roi: tuple[float, float]
) -> np.ndarray:
    """[count, size]. The row of a position that lies outside a crop is all zeros."""
    if size * count > _MAX_WEIGHTS:
        raise Declined(f"resizing {size} values to {count} would take too many weights")
    transformation = attributes.get("coordinate_transformation_mode", "half_pixel")
    centres = _centres(transformation, size, count, scale, roi)
    matrix = np.zeros((count, size))
    if attributes.get("mode", "nearest") == "nearest":
        rounding = _ROUNDINGS[attributes.get("nearest_mode", "round_prefer_floor")]
        matrix[np.arange(count), np.clip(rounding(centres), 0, size - 1).astype(int)] = 1
    else:
        stretch = min(scale, 1) if attributes.get("antialias") else 1
        reach = math.ceil(2 / stretch) + 1
        places = np.floor(centres).astype(int)[:, None] + np.arange(-reach, reach + 1)
        weights = _kernel(attributes, np.abs(places - centres[:, None]) * stretch)
        if attributes.get("exclude_outside"):
            weights *= (places >= 0) & (places < size)
        weights /= np.maximum(weights.sum(1, keepdims=True), 1e-12)
        np.add.at(matrix, (np.arange(count)[:, None], np.clip(places, 0, size - 1)), weights)
    if transformation == "tf_crop_and_resize":
        matrix[(centres < 0) | (centres > size - 1)] = 0
    return matrix


_ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _centres(transformation: str, size: int, count: int, scale: float, roi: tuple[float, float]) -> np.ndarray:
    """In float32, as ONNX Runtime computes them, so that ties fall the same way."""
    x, half, factor = np.arange(count, dtype=np.float32), np.float32(0.5), np.float32(scale)
    match transformation:
        case "asymmetric":
            return x / factor
        case "align_corners":
            return x * np.float32(size - 1) / np.float32(max(count - 1, 1))
        case "tf_half_pixel_for_nn":
            return (x + half) / factor
        case "pytorch_half_pixel" if count == 1:
            return x
        case "half_pixel_symmetric":
            return np.float32(size / 2 * (1 - count / (scale * size))) + (x + half) / factor - half
        case "tf_crop_and_resize":
            start, end = np.array(roi, np.float32)
            spread = (
                x * (end - start) * np.float32(size - 1) / np.float32(count - 1)
                if count > 1
                else x + (end - start) * (size - 1) / 2
            )
            return start * np.float32(size - 1) + spread
    return (x + half) / factor - half


def _kernel(attributes: Mapping[str, Any], distance: np.ndarray) -> np.ndarray:
    if attributes["mode"] != "cubic":
        return np.maximum(1 - distance, 0)
    a = attributes.get("cubic_coeff_a", -0.75)
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))
