"""How a picture becomes a model's input. One recipe serves calibration, verification, camera engines and export."""

import dataclasses
import math
from dataclasses import dataclass
from enum import Enum
from typing import Any

from core.errors import UsageError

Triple = tuple[float, float, float]

IS_A_GUESS = "is a guess. It has to be the one that the model was trained with."


class Fit(str, Enum):
    RESIZE = "resize"  # stretched to the input's size
    LETTERBOX = "letterbox"  # scaled to fit inside it, centred and padded
    CROP = "crop"  # scaled to cover it, and cut around the centre


@dataclass(frozen=True)
class Placement:
    """The size that a picture is scaled to, and where its corner then lies in the input. A crop's is negative."""

    width: int
    height: int
    left: int
    top: int


@dataclass(frozen=True)
class Recipe:
    """input = (pixel * scale - mean) / std, with `mean` and `std` in the model's channel order.

    Scaling is bilinear between pixel centres with no antialiasing, as OpenCV's INTER_LINEAR. A model with one channel
    gets the BT.601 grey value and the first `mean` and `std`.
    """

    fit: Fit = Fit.RESIZE
    pad: int = 0  # the pixel value of a letterbox's bars
    bgr: bool = False
    channels_last: bool | None = None  # None follows the input's shape; never None in an engine record
    scale: float = 1 / 255
    mean: Triple = (0.0, 0.0, 0.0)
    std: Triple = (1.0, 1.0, 1.0)

    def __post_init__(self) -> None:
        if not all(abs(number) < 1e9 for number in (self.scale, *self.mean, *self.std)):
            raise UsageError("The recipe's scale, mean and std must be ordinary numbers.")
        if not self.scale or not all(self.std) or not 0 <= self.pad <= 255:
            raise UsageError("The recipe's scale and std cannot be 0, and its pad is a pixel value from 0 to 255.")

    @property
    def gain(self) -> list[float]:
        """With `offset`, the same arithmetic as pixel * gain + offset."""
        return [self.scale / std for std in self.std]

    @property
    def offset(self) -> list[float]:
        return [-mean / std for mean, std in zip(self.mean, self.std, strict=True)]

    def place(self, picture: tuple[int, int], into: tuple[int, int]) -> Placement:
        """Sizes are (width, height)."""
        if self.fit is Fit.RESIZE:
            return Placement(*into, 0, 0)
        zoom = (min if self.fit is Fit.LETTERBOX else max)(into[0] / picture[0], into[1] / picture[1])
        width, height = (max(round(side * zoom), 1) for side in picture)
        return Placement(width, height, int((into[0] - width) / 2), int((into[1] - height) / 2))

    def __str__(self) -> str:
        """What `parse_recipe` reads: the nearest preset, and how this differs from it."""
        changes = {
            name: [f"{key}={text}" for key, text in self._words().items() if text != preset._words()[key]]
            for name, preset in PRESETS.items()
        }
        nearest = min(changes, key=lambda name: len(changes[name]))
        return ",".join([nearest, *changes[nearest]])

    def _words(self) -> dict[str, str]:
        return {
            "fit": self.fit.value,
            "pad": str(self.pad),
            "order": "bgr" if self.bgr else "rgb",
            "layout": {None: "auto", False: "nchw", True: "nhwc"}[self.channels_last],
            "scale": "1/255" if self.scale == 1 / 255 else repr(self.scale),
            "mean": ":".join(repr(value) for value in self.mean),
            "std": ":".join(repr(value) for value in self.std),
        }


PRESETS = {
    "imagenet": Recipe(Fit.CROP, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    "yolo": Recipe(Fit.LETTERBOX, pad=114),
    "tensorflow": Recipe(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5)),
    "raw": Recipe(scale=1.0),
}

_FORM = (
    f"Name a preset ({', '.join(PRESETS)}), then any changes: fit=resize|letterbox|crop, pad=114, order=rgb|bgr, "
    "layout=nchw|nhwc, scale=1/255, mean=R:G:B, std=R:G:B."
)


def parse_recipe(text: str) -> Recipe:
    """From text such as "imagenet,fit=resize,order=bgr"."""
    preset, *changes = (word.strip() for word in text.lower().split(","))
    try:
        return dataclasses.replace(PRESETS[preset], **dict(map(_change, changes)))
    except (KeyError, ValueError, ZeroDivisionError):
        raise UsageError(f"'{text}' is not a recipe.", _FORM) from None


def parse_number(text: str) -> float:
    """A decimal, or a fraction such as 1/255."""
    top, slash, bottom = text.partition("/")
    number = float(top) / (float(bottom) if slash else 1)
    if not math.isfinite(number):
        raise ValueError(text)
    return number


def _change(word: str) -> tuple[str, Any]:
    key, _, value = (part.strip() for part in word.partition("="))
    match key:
        case "fit":
            return key, Fit(value)
        case "pad":
            return key, int(value)
        case "order":
            return "bgr", {"rgb": False, "bgr": True}[value]
        case "layout":
            return "channels_last", {"auto": None, "nchw": False, "nhwc": True}[value]
        case "scale":
            return key, parse_number(value)
        case "mean" | "std":
            numbers = [parse_number(part) for part in value.split(":")]
            return key, {1: tuple(numbers * 3), 3: tuple(numbers)}[len(numbers)]
    raise KeyError(key)
