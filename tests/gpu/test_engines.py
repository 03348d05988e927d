"""Engines that really run. Everything here is skipped, with the reason, on a machine that cannot run them."""

import numpy as np
import pytest

from core.runner.library import IO_API_VARIABLE
from core.verify.verdict import Status
from tests import models
from tests.window_driver import Driver

pytestmark = pytest.mark.gpu


@pytest.fixture(params=["names", "indices"])
def io_api(request, monkeypatch, command):
    monkeypatch.setenv(IO_API_VARIABLE, request.param)
    if command("doctor")["toolchain"]["named_tensors"] != (request.param == "names"):
        pytest.skip(f"this TensorRT does not address tensors by {request.param}")


def convert(command, model, folder, *options):
    return command("convert", models.save(model, folder), *options)["results"][0]


def test_every_output_is_verified_at_every_corner_and_timed(command, tmp_path, io_api):
    result = convert(command, models.convnet(), tmp_path, "--shape", "image=1x3x16x16,2x3x16x16,5x3x16x16")
    record = result["record"]
    assert record["precision"] == "fp16"
    assert record["verdict"]["points"] == ["min", "opt", "max"]
    assert [(o["name"], o["status"]) for o in record["verdict"]["outputs"]] == [
        ("features", "verified"),
        ("pooled", "verified"),
    ]
    timings = record["timings"]
    assert 0 < timings["median_ms"] <= timings["p99_ms"]
    assert timings["with_copies_ms"] > timings["median_ms"]
    assert timings["cuda_graph"] and timings["layers"]
    assert command("verify", result["engine"])["verdict"]["status"] == "verified"
    assert command("profile", result["engine"])["profile"]["ranges"][0]["shapes"][1] == [2, 3, 16, 16]


@pytest.mark.parametrize("make", [models.shape_input_model, models.token_model])
def test_integer_inputs(command, tmp_path, io_api, make):
    result = convert(command, make(), tmp_path, "--precision", "fp32")
    assert result["record"]["verdict"]["status"] == "verified"
    assert result["record"]["verdict"]["points"] == ["min", "opt", "max"]
    assert command("profile", result["engine"])["exit_code"] == 0


def test_an_output_that_is_a_shape(command, tmp_path, io_api):
    model = models.make_model("net (float[N,5] x) => (float[N,5] y, int64[2] size) { y = Relu(x)\n size = Shape(y) }")
    assert convert(command, model, tmp_path, "--precision", "fp32")["record"]["verdict"]["status"] == "verified"


def test_an_output_sized_by_the_data(command, tmp_path):
    model = models.make_model(
        "net (float[30] x) => (int64[1,?] where) { high = Greater(x, half)\n where = NonZero(high) }",
        half=np.float32(0.5),
    )
    record = convert(command, model, tmp_path, "--precision", "fp32")["record"]
    assert record["verdict"]["status"] == "verified"
    assert not record["timings"]["cuda_graph"]


def test_an_engine_is_wrong_against_other_weights(command, tmp_path):
    model = models.convnet("1,3,16,16")
    engine = convert(command, model, tmp_path, "--precision", "fp32")["engine"]
    kernel = model.graph.initializer[0]
    kernel.raw_data = kernel.raw_data[4:] + kernel.raw_data[:4]
    other = models.save(model, tmp_path, "other.onnx")
    assert command("verify", engine, "--model", other)["exit_code"] == 3


def test_a_drop_and_a_click_give_a_verified_engine(qtbot, tmp_path):
    user = Driver(qtbot, patience_ms=600_000)
    user.open(models.save(models.convnet("1,3,16,16"), tmp_path))
    assert user.build().record.verdict.status is Status.VERIFIED
    assert "Median GPU time" in user.panel_text()


def test_a_model_that_tensorrt_8_gets_wrong_is_caught_and_repaired(command, tmp_path, toolchain):
    inputs = ["float[5,4]", "int64[12,1]", "float[12,4]"]
    model = models.single("ScatterND", inputs, opset=16, reduction="add")
    unrepaired = convert(command, model, tmp_path, "--precision", "fp32", "--no-repair")
    assert unrepaired["exit_code"] == (3 if toolchain.tensorrt.startswith("8.") else 1)
    assert not (tmp_path / "model.engine").exists()
    assert convert(command, model, tmp_path, "--precision", "fp32")["record"]["verdict"]["status"] == "verified"
