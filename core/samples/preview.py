"""Shows what the network sees."""

import dataclasses
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from core.events import Emit
from core.results import SamplesPreview
from core.samples.pictures import PicturePort, as_picture, jpeg_of, prepare, read_picture
from core.samples.recipe import Recipe
from core.settings import Settings

if TYPE_CHECKING:  # it brings ONNX, which a change of recipe does not need
    from core.exam import Exam

_SHOWN, _HEIGHT = 5, 96


def preview_of(exam: "Exam") -> SamplesPreview | None:
    samples = exam.samples
    if not samples:
        return None
    files = samples.picture_files(_SHOWN)
    pictures = _draw(files, exam.input_recipe, exam.port) if exam.port and exam.input_recipe else ()
    return SamplesPreview(samples.summary, exam.task, exam.recipe if files else None, pictures)


def preview_samples(model: Path, settings: Settings, memo: bytes, emit: Emit) -> tuple[SamplesPreview, bytes]:
    """Given the memo that it returned last, it does not read the model again for a new recipe."""
    others, recipe = dataclasses.replace(settings, recipe=None, camera=None), settings.recipe
    if memo and recipe:
        known, preview, files, port = pickle.loads(memo)
        if known == others and files and recipe.channels_last in (None, port.channels_last):
            recipe = dataclasses.replace(recipe, channels_last=port.channels_last)
            return dataclasses.replace(preview, recipe=recipe, pictures=_draw(files, recipe, port)), memo

    from core.exam import Exam
    from core.subject import open_subject

    with open_subject(model, emit, settings) as subject:
        exam = Exam(subject, subject.choose_shapes(settings.shapes), (), dataclasses.replace(others, recipe=recipe))
        preview = preview_of(exam)
        assert preview and exam.samples
        return preview, pickle.dumps((others, preview, exam.samples.picture_files(_SHOWN), exam.port))


def _draw(files: Sequence[Path], recipe: Recipe, port: PicturePort) -> tuple[bytes, ...]:
    pictures = [as_picture(prepare(read_picture(file), recipe, port), 0, recipe) for file in files]
    for picture in pictures:
        picture.thumbnail((3 * _HEIGHT, _HEIGHT), Image.Resampling.BILINEAR)
    return tuple(map(jpeg_of, pictures))
