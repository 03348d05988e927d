"""The front of a camera-ready model: from uint8 frames to the input that the recipe describes."""

import numpy as np
import onnx
from onnx import TensorProto

from core.camera.options import Camera
from core.model.splice import Splicer
from core.samples.pictures import GREY_WEIGHTS, PicturePort
from core.samples.recipe import Recipe

FRAMES = "frames"


def add_frames(splicer: Splicer, port: PicturePort, recipe: Recipe, camera: Camera) -> None:
    """`port` is the input that the new nodes take the place of."""
    op, (width, height) = splicer.op, camera.size or port.size
    splicer.scope = "camera/"
    x = op("Transpose", op("Cast", FRAMES, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    place = recipe.place((width, height), port.size)
    if (place.width, place.height) != (width, height):
        sizes = op("Concat", op("Slice", op("Shape", x), [0], [2]), [place.height, place.width], axis=0)
        x = op("Resize", x, "", "", sizes, mode="linear", coordinate_transformation_mode="half_pixel")
    before = np.array([place.top, place.left])
    after = np.subtract(port.size[::-1], (place.height, place.width)) - before
    if min(*before, *after) < 0:
        x = op("Slice", x, (-before).tolist(), (port.size[::-1] - before).tolist(), [2, 3])
    elif max(*before, *after) > 0:
        x = op("Pad", x, [0, 0, *before.tolist(), 0, 0, *after.tolist()], float(recipe.pad))
    if port.channels == 1:
        x = op("ReduceSum", op("Mul", x, _per_channel(GREY_WEIGHTS[:: -1 if camera.bgr else 1].tolist())), [1])
    elif camera.bgr != recipe.bgr:
        x = op("Gather", x, [2, 1, 0], axis=1)
    gain, offset = (values[: port.channels] for values in (recipe.gain, recipe.offset))
    x = op("Mul", x, _per_channel(gain)) if set(gain) != {1} else x
    x = op("Add", x, _per_channel(offset)) if any(offset) else x
    x = op("Transpose", x, perm=[0, 2, 3, 1]) if port.channels_last else x
    x = op("Squeeze", x, [0]) if len(port.shape) == 3 else x
    if (dtype := np.dtype(port.dtype)).kind in "iu":
        x = op("Clip", op("Round", x), float(np.iinfo(dtype).min), float(np.iinfo(dtype).max))
    if dtype == np.float32:
        op("Identity", x, into=port.name)
    else:
        op("Cast", x, into=port.name, to=onnx.helper.np_dtype_to_tensor_dtype(dtype))


def _per_channel(values: list[float]) -> np.ndarray:
    return np.array(values, np.float32).reshape(1, -1, 1, 1)
