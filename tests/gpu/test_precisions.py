"""Rescued, quantised, refitted and camera-ready engines that really run."""

import pytest

from benchmarks import networks
from core.engine.makeup import Makeup
from core.events import Stage, StageStarted
from core.pipeline import convert
from core.settings import Precision, Settings
from core.trials import Trials
from core.verify.verdict import Status
from tests import models

pytestmark = pytest.mark.gpu


@pytest.fixture
def record_of(command, tmp_path):
    def run(model, *options):
        result = command("convert", models.save(model, tmp_path), *options)["results"][0]
        assert result["exit_code"] == 0, result["error"] or str(result["record"]["verdict"])
        assert result["record"]["verdict"]["status"] == "verified"
        return result["record"]

    return run


def test_an_overflow_is_rescued_or_avoided(record_of):
    record = record_of(models.overflowing(), "--no-timing", "--rebuild")
    assert record["precision"] == "fp16"
    # On so small a model TensorRT may find FP32 kernels faster, and never overflow.
    assert record["kept_float"] in ([], ["square", "mean", "root"])


def test_quick_builds_and_plain_networks_time_few_fp32_kernels(tmp_path, toolchain, monkeypatch):
    if not toolchain.precision_flags:
        pytest.skip("this TensorRT takes precision from the graph")
    path = models.save(models.classifier("1,3,32,32"), tmp_path)

    def fp32_tries(quick):
        events = []
        record = convert(path, Settings(Precision.FP16, timing=False, rebuild=True, quick=quick), events.append).record
        assert record.verdict.status is Status.VERIFIED and {port.dtype for port in record.outputs} == {"float32"}
        return sum("format combination: Float" in getattr(event, "text", "") for event in events)

    plain = fp32_tries(quick=False)
    monkeypatch.setattr("core.engine.makeup.Makeup.is_plain", False)
    every = fp32_tries(quick=False)
    assert fp32_tries(quick=True) < every and (plain < every or toolchain.optimization_levels)


def test_a_model_that_casts_to_half_is_right_in_fp32(record_of):
    assert record_of(models.partly_half(), "--precision", "fp32", "--no-timing", "--rebuild")["precision"] == "fp32"


def test_best_compares_three_precisions_on_held_out_pictures(record_of, command, tmp_path):
    samples = models.pictures(tmp_path / "samples", 24)
    record = record_of(models.classifier("1,3,32,32"), "--precision", "best", "--samples", samples)
    assert [(item["precision"], item["status"]) for item in record["candidates"]] == [
        (precision, "verified") for precision in ("fp32", "fp16", "int8")
    ]
    assert record["timings"]["median_ms"] == min(item["median_ms"] for item in record["candidates"])
    assert record["verdict"]["samples"] == 12 and record["task"] == "classify"
    assert sum(record["timings"]["histogram"]["counts"]) == record["timings"]["runs"]
    assert any("stem" in layer["nodes"] and layer["precision"] for layer in record["timings"]["layers"])
    assert command("verify", tmp_path / "model.engine")["verdict"]["samples"] == 12


def test_tensorrts_own_calibrator_takes_the_same_samples(tmp_path, monkeypatch, toolchain):
    if not toolchain.calibrators:
        pytest.skip("this TensorRT has no calibrator")
    monkeypatch.setattr(Trials, "_uses_own_calibrator", True)  # as for a DLA
    settings = Settings(Precision.INT8, samples=models.pictures(tmp_path / "samples"), timing=False, rebuild=True)
    events = []
    record = convert(models.save(models.classifier("1,3,32,32"), tmp_path), settings, events.append).record
    assert record.verdict.status is Status.VERIFIED
    assert sum("Calibrated batch" in getattr(event, "text", "") for event in events) == 6


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: models.classifier("1,3,32,32", seed),
        lambda seed: models.detector(seed=seed),
        lambda seed: models.objectness_detector(1, seed),
        lambda seed: models.objectness_detector(3, seed),
    ],
)
def test_a_retrained_model_is_refitted_and_verified_again(record_of, toolchain, make):
    if not toolchain.refits or (toolchain.optimization_levels and not Makeup(make(0)).refits_for_free):
        pytest.skip("this TensorRT does not refit it")
    first = record_of(make(0), "--no-timing", "--rebuild")
    seed = int(first["engine_sha256"][:8], 16) + sum(map(ord, first["created"]))  # never seen by the shared cache
    second = record_of(make(seed), "--no-timing")
    assert any("refitted" in note["text"] for note in second["notes"])


def test_a_compiled_head_that_is_wrong_gives_way_to_a_plain_build(tmp_path, toolchain, monkeypatch):
    if not toolchain.refits or toolchain.optimization_levels:
        pytest.skip("this TensorRT compiles no head for us")
    monkeypatch.setattr("core.engine.builder.with_head_compiled", lambda *arguments: models.detector(seed=2))
    events, settings = [], Settings(Precision.FP32, timing=False, rebuild=True)
    record = convert(models.save(models.detector(), tmp_path), settings, events.append).record
    assert record.verdict.status is Status.VERIFIED and events.count(StageStarted(Stage.BUILD, "FP32")) == 2


@pytest.mark.parametrize(
    ("make", "outputs"),
    [
        (models.classifier, ["classes", "scores"]),
        (models.segmenter, ["mask"]),
        (models.detector, ["boxes", "scores", "classes", "count"]),
    ],
)
def test_camera_engines_give_final_results_as_a_cuda_graph(record_of, command, tmp_path, make, outputs):
    record = record_of(make(), "--camera", "96x54,bgr", "--precision", "fp32")
    assert [(port["name"], port["dtype"]) for port in record["inputs"]] == [("frames", "uint8")]
    assert [port["name"] for port in record["outputs"]] == outputs
    assert record["timings"]["cuda_graph"]
    assert command("verify", tmp_path / "model.engine")["verdict"]["status"] == "verified"


def test_a_camera_engine_tells_eighty_classes_apart(record_of):
    record = record_of(networks.detector(), "--camera", "1280x720", "--precision", "fp32", "--no-timing", "--rebuild")
    assert record["verdict"]["status"] == "verified" and record["verdict"]["changed"] == 0


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (models.detector(1), ("--precision", "fp32")),
        (models.detector(2), ("--precision", "fp16")),
        (models.detector(20, "N"), ("--precision", "fp32", "--shape", "images=1x3x64x64,2x3x64x64,4x3x64x64")),
        (models.objectness_detector(), ("--precision", "fp32")),
    ],
)
def test_a_camera_engine_suppresses_within_each_class_for_any_head(record_of, model, options):
    record = record_of(model, "--camera", "bgr", "--no-timing", "--rebuild", *options)
    assert record["verdict"]["changed"] == 0 and not record["kept_float"]
