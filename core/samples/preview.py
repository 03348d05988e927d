"""Shows what the network sees."""

from PIL import Image

from core.exam import Exam
from core.results import SamplesPreview
from core.samples.pictures import as_picture, jpeg_of, prepare, read_picture

_SHOWN, _HEIGHT = 5, 96


def preview_of(exam: Exam) -> SamplesPreview | None:
    samples = exam.samples
    if not samples:
        return None
    files = samples.picture_files(_SHOWN)
    pictures = []
    if exam.port and (recipe := exam.input_recipe):
        pictures = [as_picture(prepare(read_picture(file), recipe, exam.port), 0, recipe) for file in files]
    for picture in pictures:
        picture.thumbnail((3 * _HEIGHT, _HEIGHT), Image.Resampling.BILINEAR)
    return SamplesPreview(samples.summary, exam.task, exam.recipe if files else None, tuple(map(jpeg_of, pictures)))
