"""Draws the input on which an engine did worst: the original's answers beside the engine's."""

from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from core.cache import PICTURES, key_of
from core.samples.pictures import as_picture, jpeg_of
from core.samples.recipe import Recipe
from core.verify.cases import Case
from core.verify.inputs import Tensors
from core.verify.tasks.reading import Reading

_PANEL, _CAPTION, _GAP = (400, 280), 26, 6


@dataclass(frozen=True)
class WorstSample:
    case: Case
    actual: Tensors
    row: int

    @property
    def name(self) -> str:
        names = self.case.sample.names
        return names[self.row % len(names)] if names else ""

    def draw(self, reading: Reading, input_name: str, recipe: Recipe) -> str:
        """Its key among the cached pictures."""
        inputs = self.case.sample.inputs[input_name]
        seen = as_picture(inputs, self.row % (len(inputs) if inputs.ndim == 4 else 1), recipe)
        zoom = min(_PANEL[0] / seen.width, _PANEL[1] / seen.height)
        width, height = (max(round(side * zoom), 1) for side in seen.size)
        column = max(width, 240)
        sheet = Image.new("RGB", (2 * column + _GAP, height + _CAPTION), "#20242b")
        for left, title, outputs in ((0, "Original", self.case.expected), (column + _GAP, "Engine", self.actual)):
            panel = seen.resize((width, height), Image.Resampling.BILINEAR)
            caption = ": ".join(filter(None, [title, reading.draw(panel, outputs, self.row, seen.size)]))
            sheet.paste(panel, (left + (column - width) // 2, _CAPTION))
            ImageDraw.Draw(sheet).text((left + 6, 5), caption, "white", ImageFont.load_default(14))
        data = jpeg_of(sheet)
        PICTURES.write(key := key_of(data), data)
        return key
