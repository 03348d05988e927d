"""Camera-ready graphs, run in ONNX Runtime against the original model with its recipe in NumPy."""

import contextlib

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.camera.options import Camera, parse_camera
from core.camera.suppression import Suppression
from core.camera.wrap import camera_ready
from core.errors import Refused, UsageError
from core.exam import Exam
from core.repair.targets import find_target
from core.samples.recipe import Fit, Recipe
from core.settings import Precision, Settings
from core.subject import open_subject
from core.verify.judge import judge
from core.verify.tasks.boxes import best_of
from core.verify.verdict import Status
from tests import models


@contextlib.contextmanager
def wrapped(model, folder, camera, recipe=None):
    """Its exam, and what the graph answers."""
    asked = Settings(camera=camera, recipe=recipe)
    with open_subject(models.save(model, folder), lambda event: None) as original:
        subject, ranges = camera_ready(original, original.choose_shapes(()), asked, find_target("10.3"))
        onnx.checker.check_model(subject.workbench.write(subject.model))
        yield Exam(subject, ranges, (), asked), subject.open_variant(subject.model).run


def status(exam, run, precision=Precision.FP32):
    return judge(exam.cases, lambda inputs: (run(inputs), ()), exam.standard(precision)).status


def names_its_output_scores():
    model = models.classifier()
    model.graph.node[-1].output[0] = model.graph.output[0].name = "scores"
    return model


BOXES = ["boxes", "scores", "classes", "count"]


@pytest.mark.parametrize(
    ("make", "outputs"),
    [
        (models.classifier, ["classes", "scores"]),
        (names_its_output_scores, ["classes", "scores"]),
        (models.segmenter, ["mask"]),
        (models.detector, BOXES),
        (models.objectness_detector, BOXES),
        (models.convnet, ["features", "pooled"]),
    ],
)
def test_results_come_out_as_numpy_would_decode_them(tmp_path, command, make, outputs):
    with wrapped(make(), tmp_path, Camera((96, 54))) as (exam, run):
        assert list(exam.cases.peaks) == outputs and all(exam.cases.peaks.values())
        assert status(exam, run) is Status.VERIFIED
        assert status(exam, lambda inputs: run({"frames": inputs["frames"][..., ::-1].copy()})) is Status.WRONG
    result = command("convert", tmp_path / "model.onnx", "--camera", "96x54", "--no-timing")["results"][0]
    assert result["record"]["inputs"][0]["dtype"] == "uint8"
    assert "96x54 BGR" in result["record"]["repairs"]["camera"]


@settings(max_examples=12)
@given(
    st.sampled_from(["float[N,3,12,16]", "float[1,16,12,3]", "float[1,1,12,16]", "float[3,12,16]", "float16[1,3,9,9]"]),
    st.builds(Camera, st.none() | st.tuples(st.integers(5, 40), st.integers(5, 40)), st.booleans()),
    st.builds(Recipe, st.sampled_from(Fit), st.just(114), st.booleans(), mean=st.just((0.1, 0.2, 0.3))),
)
def test_every_recipe_gives_the_same_input_inside_the_graph(tmp_path_factory, port, camera, recipe):
    model = models.make_model(f"net ({port} x) => ({port} y) {{ y = Neg(x) }}")
    with wrapped(model, tmp_path_factory.mktemp("camera"), camera, recipe) as (exam, run):
        for case in exam.cases:
            np.testing.assert_allclose(run(case.sample.inputs)["y"], case.expected["y"], atol=1e-3)


def test_a_detector_that_does_not_suppress_or_moves_its_boxes_is_wrong(tmp_path):
    def doubled(outputs):
        return outputs | {name: np.repeat(outputs[name], 2, 1)[:, :64] for name in BOXES[:3]}

    def moved(outputs):
        return outputs | {"boxes": outputs["boxes"] + 3}

    with wrapped(models.detector(), tmp_path, Camera()) as (exam, run):
        assert status(exam, lambda inputs: doubled(run(inputs)), Precision.FP16) is Status.WRONG
        assert status(exam, lambda inputs: moved(run(inputs)), Precision.FP16) is Status.WRONG


def test_a_detector_that_suppresses_across_classes_is_wrong(tmp_path, monkeypatch):
    survivors = Suppression.survivors

    def whatever_the_class(suppression, fields):
        _, kept = survivors(suppression, [*fields[:4], suppression._op("Mul", fields[4], 0.0)])
        return survivors(suppression, fields)[0], kept

    monkeypatch.setattr(Suppression, "survivors", whatever_the_class)
    with wrapped(models.detector(), tmp_path, Camera((96, 54))) as (exam, run):
        assert status(exam, run) is status(exam, run, Precision.FP16) is Status.WRONG


def test_tied_boxes_in_a_letterboxs_bars_may_come_in_any_order(tmp_path, monkeypatch):
    def last_first(boxes, scores, classes, *limits):
        return best_of(boxes[::-1], scores[::-1], classes[::-1], *limits)

    monkeypatch.setattr("core.camera.results.best_of", last_first)
    with wrapped(models.detector(), tmp_path, Camera((96, 54))) as (exam, run):
        verdict = judge(exam.cases, lambda inputs: (run(inputs), ()), exam.standard(Precision.FP32))
    assert verdict.status is Status.VERIFIED and "near ties" in verdict.agreement


def test_a_detector_that_finds_nothing_is_not_called_verified(tmp_path):
    model = models.detector()
    gains = next(tensor for tensor in model.graph.initializer if tensor.name == "gains")
    gains.raw_data = np.float32([4, 4, 16, 16, 0.2, 0.2, 0.2]).tobytes()
    with wrapped(model, tmp_path, Camera()) as (exam, run):
        assert status(exam, run) is Status.NOT_RUN


def test_an_old_target_takes_the_frames_as_floats_and_says_so(tmp_path, command):
    model = models.save(models.classifier(), tmp_path)
    diagnosis = command("fix", model, "-o", tmp_path / "old.onnx", "--camera", "bgr", "--target", "8.2")["diagnosis"]
    assert any("frames" in change for finding in diagnosis["findings"] for change in finding["interface_changes"])


def test_what_cannot_be_camera_ready_is_refused(tmp_path):
    with pytest.raises(Refused, match="takes pictures"), wrapped(models.token_model(), tmp_path, Camera()):
        pass
    assert parse_camera("RAW, 640x480, rgb") == Camera((640, 480), bgr=False, raw=True)
    for text in ("yuv", "0x5", "1x1,2x2", "bgr,rgb", "99999x2"):
        with pytest.raises(UsageError):
            parse_camera(text)
