import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from core.errors import UsageError
from core.exam import Exam
from core.samples.pictures import PicturePort, prepare, read_picture
from core.samples.recipe import PRESETS, Fit, Recipe, parse_recipe
from core.settings import Precision, Settings
from core.shapes.ranges import parse_request
from core.subject import open_subject
from tests import models


@pytest.fixture
def exam_of(tmp_path):
    opened = []

    def make(model, *shapes, **settings):
        opened.append(open_subject(models.save(model, tmp_path), lambda event: None))
        subject = opened[-1].__enter__()
        return Exam(subject, subject.choose_shapes(list(map(parse_request, shapes))), (), Settings(**settings))

    yield make
    for context in opened:
        context.__exit__(None, None, None)


def test_a_folder_is_taken_as_it_comes(exam_of, tmp_path):
    folder = tmp_path / "Mes photos d'été"
    (folder / "deep" / "er").mkdir(parents=True)
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8))
    picture.save(folder / "A.JPG", "JPEG")
    picture.convert("L").resize((9, 300)).save(folder / "deep" / "grey.png")
    picture.convert("RGBA").save(folder / "deep" / "er" / "alpha.PNG", "PNG")
    picture.convert("P").save(folder / "palette.gif")
    picture.convert("CMYK").save(folder / "print.jpeg")
    Image.fromarray(np.full((8, 8), 40000, np.uint16)).save(folder / "deep.tif")
    shutil.copy(folder / "A.JPG", folder / "A copy.JPG")
    (folder / "cut.jpg").write_bytes((folder / "A.JPG").read_bytes()[:700])
    for stray in ("empty.png", "labels.txt", "Thumbs.db", "._A.JPG"):
        (folder / stray).touch()
    (folder / "deep" / "loop").symlink_to(folder)
    exam = exam_of(models.classifier(), samples=folder)
    assert len(exam.samples.verification) == 6
    assert "Skipped 2" in exam.samples.summary and "Ignored 2 other files" in exam.samples.summary
    assert [case.sample.inputs["image"].shape[0] for case in exam.cases] == [1] * 6 + [4]
    assert read_picture(folder / "deep.tif").max() == 40000 >> 8


def test_exif_rotation_is_applied(tmp_path):
    upright = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(read_picture(tmp_path / "turned.png"), upright)


def test_calibration_and_verification_share_no_picture(exam_of, tmp_path):
    folder = models.pictures(tmp_path / "samples", 9)
    shutil.copytree(folder, folder / "backup", ignore=shutil.ignore_patterns("backup"))
    samples = exam_of(models.classifier(), "image=3x3x32x32", samples=folder, precision=Precision.INT8).samples
    sides = [{item.file.rpartition("/")[2] for item in items} for items in (samples.verification, samples.calibration)]
    assert [len(side) for side in sides] == [4, 5] and sides[0].isdisjoint(sides[1])
    assert [(len(batch.names), batch.repeats) for batch in samples.batches(samples.verification)] == [(3, 0), (1, 2)]


def test_memory_does_not_grow_with_the_folder(exam_of, tmp_path):
    def peak(count):
        (folder := tmp_path / str(count)).mkdir()
        for index in range(count):
            Image.new("RGB", (8, 8), (index % 256, index // 256, 0)).save(folder / f"{index}.bmp")
        exam = exam_of(models.classifier("1,3,256,256"), samples=folder)
        assert exam.recipe
        tracemalloc.start()
        assert sum(1 for _ in exam.cases) == min(count, 128)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(2000) < 1.2 * peak(20)


def test_arrays_come_one_to_a_file_or_stacked(exam_of, tmp_path):
    random = np.random.default_rng(0)
    (folder := tmp_path / "arrays").mkdir()
    for name, shape in {"one": (1, 9), "bare": (17,), "many": (5, 12)}.items():
        np.savez(folder / name, input_ids=random.integers(0, 50, shape), attention_mask=np.ones(shape, np.int32))
    np.savez(folder / "incomplete", input_ids=np.ones((1, 4), int))
    np.save(folder / "code", np.array([print], object))
    exam = exam_of(models.token_model(), samples=folder)
    lengths = sorted(case.expected["hidden"].shape[1] for case in exam.cases if case.sample.names)
    assert lengths == [9, 12, 12, 12, 12, 12, 17] and "Skipped 2" in exam.samples.summary
    assert {case.sample.point for case in exam.cases if not case.sample.names} == {"min", "opt", "max"}


def test_samples_that_cannot_be_used_are_refused_with_the_cause(exam_of, tmp_path):
    (folder := tmp_path / "samples").mkdir()
    with pytest.raises(UsageError, match="holds no pictures"):
        exam_of(models.classifier(), samples=folder)
    np.save(folder / "small", np.zeros((3, 8, 8)))
    with pytest.raises(UsageError, match="no usable sample") as refusal:
        exam_of(models.classifier(), samples=folder).notes()
    assert "3x8x8" in refusal.value.details[0]
    with pytest.raises(UsageError, match="no input of this model takes"):
        exam_of(models.token_model(), samples=models.pictures(folder)).notes()


def test_a_recipe_is_proposed_from_the_model(exam_of):
    bytes_in = models.make_model("net (uint8[1,16,16,3] x) => (float[] y) { y = Cast <to = 1> (x) }")
    proposed = [str(exam_of(model).recipe) for model in (models.classifier(), models.detector(), bytes_in)]
    assert proposed == ["imagenet,layout=nchw", "yolo,layout=nchw", "raw,layout=nhwc"]


def test_a_recipe_fits_orders_and_scales():
    picture = np.zeros((10, 20, 3), np.uint8)
    picture[:, 5:15] = (10, 20, 30)
    port = PicturePort("x", (1, 3, 10, 10), "float32", False)
    cropped = prepare(picture, Recipe(Fit.CROP, bgr=True, scale=0.1, mean=(1, 1, 1), std=(2, 1, 1)), port)
    np.testing.assert_allclose(cropped, np.broadcast_to(np.reshape([1, 1, 0], (3, 1, 1)), (3, 10, 10)), atol=1e-6)
    boxed = prepare(picture, Recipe(Fit.LETTERBOX, pad=114, scale=1), port)
    assert boxed[0, :, 5].tolist() == [114] * 2 + [10] * 5 + [114] * 3


numbers = st.floats(0.01, 300)


@given(
    st.builds(
        Recipe, st.sampled_from(Fit), st.integers(0, 255), st.booleans(), st.none(), numbers, st.tuples(*[numbers] * 3)
    )
)
def test_a_recipe_reads_back_from_its_text(recipe):
    assert parse_recipe(str(recipe)) == recipe


@pytest.mark.parametrize(
    "text", ["", "resnet", "yolo,pad=300", "raw,std=0", "raw,scale=1/0", "raw,mean=1:2", "raw,x=1"]
)
def test_a_bad_recipe_is_refused(text):
    assert parse_recipe(" ImageNet ") == PRESETS["imagenet"]
    with pytest.raises(UsageError):
        parse_recipe(text)
