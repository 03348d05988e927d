"""What a camera-ready engine takes and gives."""

import re
from dataclasses import dataclass

from core.errors import UsageError
from core.samples.recipe import Fit, Recipe

MAX_SIDE = 16384

_FORM = "Write the frames' order and any size, such as bgr or 1280x720,rgb. Add raw to keep the model's outputs."


@dataclass(frozen=True)
class Camera:
    """The engine takes uint8 NHWC frames, and holds the recipe."""

    size: tuple[int, int] | None = None  # the frames' width and height; None is the model's own
    bgr: bool = True
    raw: bool = False  # the model's own outputs, rather than top classes, a mask or boxes

    def __str__(self) -> str:
        size = [f"{self.size[0]}x{self.size[1]}"] if self.size else []
        return ",".join([*size, "bgr" if self.bgr else "rgb", *["raw"] * self.raw])


@dataclass(frozen=True)
class CameraSetup:
    """How one model was made camera-ready."""

    recipe: Recipe
    camera: Camera
    interface_change: str
    float_scope: str  # nodes whose names start with it stay in FP32
    task: str | None  # that of the final results, if it gives any

    @property
    def frame_recipe(self) -> Recipe:
        """What makes a sample picture into a frame."""
        return Recipe(Fit.CROP, bgr=self.camera.bgr, channels_last=True, scale=1.0)


def parse_camera(text: str) -> Camera:
    words = {word.strip() for word in text.lower().split(",")}
    sizes = [re.fullmatch(r"([0-9]{1,5}) ?[x×] ?([0-9]{1,5})", word) for word in words - {"bgr", "rgb", "raw"}]
    if len(sizes) > 1 or not all(sizes) or words >= {"bgr", "rgb"}:
        raise UsageError(f"'{text}' does not describe a camera.", _FORM)
    size = next(((int(match[1]), int(match[2])) for match in sizes if match), None)
    if size and not all(1 <= side <= MAX_SIDE for side in size):
        raise UsageError(f"A frame's sides must be from 1 to {MAX_SIDE:,} pixels.")
    return Camera(size, "rgb" not in words, "raw" in words)
