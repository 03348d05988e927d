"""Made-up pictures with what networks respond to in real ones: smooth light, edges, objects, lettering and grain."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_LETTERS = list("ABCDEFGHKLMNPRSTabcdeghkmnorstu0123456789")
_LARGEST_LETTERS = 64


def make_picture(random: np.random.Generator, height: int, width: int) -> np.ndarray:
    """RGB values from 0 to 1, shaped (height, width, 3)."""
    light = Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8))
    picture = light.resize((width, height), Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(picture)
    size = np.array([width, height])
    for index in range(10):
        centre, reach = random.random(2) * size, random.uniform(0.03, 0.22, 2) * size
        shape = draw.ellipse if index % 2 else draw.rectangle
        shape([*(centre - reach), *(centre + reach)], fill=tuple(random.integers(0, 256, 3).tolist()))
    if min(height, width) >= 16:
        font = ImageFont.load_default(int(np.clip(height // 12, min(height // 2, 24), _LARGEST_LETTERS)))
        for _ in range(1 + height // 200):
            corner = tuple((random.random(2) * size * 0.5).tolist())
            text = "".join(random.choice(_LETTERS, 7))
            draw.rectangle(draw.textbbox(corner, text, font, stroke_width=3), fill="white")
            draw.text(corner, text, fill="black", font=font)
    grain = random.standard_normal((height, width, 3), np.float32) * 0.02
    # Folded back rather than clipped, since flat areas would make ties in pooling and sorting.
    values: np.ndarray = 1 - np.abs(1 - np.abs(np.asarray(picture, np.float32) / 255 + grain))
    return values
