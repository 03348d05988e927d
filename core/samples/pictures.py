"""Reads picture files, and applies a recipe to pictures."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from core.samples.recipe import Recipe
from core.shapes.ranges import Shape

GREY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "PPM")  # some of Pillow's others start programs


@dataclass(frozen=True)
class PicturePort:
    """An input that takes pictures."""

    name: str
    shape: Shape
    dtype: str
    channels_last: bool

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        height, width = self.shape[-3:-1] if self.channels_last else self.shape[-2:]
        return width, height

    @property
    def channels(self) -> int:
        return self.shape[-1 if self.channels_last else -3]

    @property
    def rows(self) -> int:
        return self.shape[0] if len(self.shape) == 4 else 1


def read_picture(path: Path, only_checking: bool = False) -> np.ndarray:
    """Upright RGB bytes, shaped (height, width, 3). Raises OSError, or another error of Pillow's."""
    with warnings.catch_warnings(), Image.open(path, formats=_FORMATS) as file:
        warnings.simplefilter("ignore")
        if only_checking:
            file.draft(None, (8, 8))
        picture = ImageOps.exif_transpose(file) or file
        if picture.mode.startswith("I"):  # 16 bits, which Pillow would clip rather than scale
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        return np.asarray(picture.convert("RGB"))


def prepare(picture: np.ndarray, recipe: Recipe, port: PicturePort) -> np.ndarray:
    """One row of the input, from RGB pixels."""
    pixels = _fit(picture, recipe, port.size)
    pixels = pixels @ GREY_WEIGHTS[:, None] if port.channels == 1 else pixels[..., ::-1] if recipe.bgr else pixels
    gain, offset = (np.array(values[: port.channels], np.float32) for values in (recipe.gain, recipe.offset))
    values = pixels * gain + offset
    if np.dtype(port.dtype).kind in "iu":
        values = np.clip(np.rint(values), np.iinfo(port.dtype).min, np.iinfo(port.dtype).max)
    return (values if port.channels_last else values.transpose(2, 0, 1)).astype(port.dtype)


def as_picture(batch: np.ndarray, row: int, recipe: Recipe) -> Image.Image:
    """What the network sees in one row of an input, with the recipe's arithmetic undone."""
    values = batch.reshape(-1, *batch.shape[-3:])[row].astype(np.float32)
    values = values if recipe.channels_last else values.transpose(1, 2, 0)
    channels = values.shape[-1]
    pixels = (values - recipe.offset[:channels]) / recipe.gain[:channels]
    if pixels.min() < -1 or pixels.max() > 256:  # an input that the recipe did not make
        pixels = (values - values.min()) * 255 / max(float(np.ptp(values)), 1e-9)
    pixels = np.broadcast_to(pixels[..., ::-1] if recipe.bgr else pixels, (*values.shape[:2], 3))
    return Image.fromarray(np.clip(np.rint(pixels), 0, 255).astype(np.uint8))


def jpeg_of(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def _fit(picture: np.ndarray, recipe: Recipe, size: tuple[int, int]) -> np.ndarray:
    """Samples only the pixels that show, so a very large photograph costs no more than a small one."""
    place = recipe.place((picture.shape[1], picture.shape[0]), size)
    values, bars = picture, []
    for axis, scaled, start, length in ((0, place.height, place.top, size[1]), (1, place.width, place.left, size[0])):
        shown = np.arange(max(-start, 0), min(scaled, length - start))
        source = np.clip((shown + 0.5) * picture.shape[axis] / scaled - 0.5, 0, picture.shape[axis] - 1)
        low = source.astype(np.intp)
        share = (source - low).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        values = values.take(low, axis) * (1 - share) + values.take(low + 1, axis, mode="clip") * share
        bars.append((max(start, 0), length - max(start, 0) - len(shown)))
    return np.pad(values, [*bars, (0, 0)], constant_values=recipe.pad)
