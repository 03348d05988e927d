"""The exported Python program, run by the Python that owns TensorRT."""

import json
import os
import subprocess

import numpy as np
import onnxruntime
import pytest

from core.folders import RUNNER_PACKAGES
from core.record import record_path
from tests import models

pytestmark = pytest.mark.gpu

# Feeds each file to one Engine three times, so that a CUDA graph is made, replayed on new data, and then dropped.
_REUSE = """
import sys, numpy as np, infer
def main():
    engine = infer.Engine()
    for path in sys.argv[1:]:
        inputs = dict(np.load(path))
        other = {name: 1 - array if array.dtype == np.float32 else array for name, array in inputs.items()}
        engine(other), engine(other)
        np.savez(path + ".out.npz", **engine(inputs))
main()
"""


@pytest.fixture
def exported(command, toolchain, tmp_path):
    """Converts a model, and gives a way to run Python in the folder of each program that this TensorRT can run."""
    major, minor = toolchain.python_version.split(".")[:2]
    paths = [str(RUNNER_PACKAGES / f"cpython-{major}{minor}"), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def runner(folder):
        assert command("export", tmp_path / "model.engine", "--to", "python", "-o", folder)["exit_code"] == 0
        return lambda *words: subprocess.check_output(
            [toolchain.python, *words], cwd=folder, env=environment, text=True
        )

    def convert(model, *options, indices_too=True):
        assert command("convert", models.save(model, tmp_path), "--precision", "fp32", *options)["exit_code"] == 0
        yield runner(tmp_path / "own")
        if indices_too and toolchain.tensorrt.startswith(("8.5", "8.6")):  # these still have the interface of 8.2
            record = record_path(tmp_path / "model.engine")
            record.write_text(json.dumps(json.loads(record.read_text()) | {"tensorrt": "TensorRT 8.2.1"}))
            yield runner(tmp_path / "indices")

    return convert


def assert_as_the_model(model, inputs, saved):
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    with np.load(saved) as outputs:
        assert list(outputs) == [output.name for output in model.graph.output]
        for name, expected in zip(outputs, session.run(None, inputs), strict=True):
            assert outputs[name].shape == expected.shape
            np.testing.assert_allclose(outputs[name], expected, rtol=1e-3, atol=1e-4)
    saved.unlink()


def assert_one_engine_takes(cases, model, python, folder):
    paths = [folder / f"{index}.npz" for index in range(len(cases))]
    for path, inputs in zip(paths, cases, strict=True):
        np.savez(path, **inputs)
    python("-c", _REUSE, *paths)
    for path, inputs in zip(paths, cases, strict=True):
        assert_as_the_model(model, inputs, path.with_name(f"{path.name}.out.npz"))


def noise(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def test_every_one_of_many_outputs_comes_back(exported, tmp_path):
    operators = ["Relu", "Tanh", "Sigmoid", "Exp", "Neg", "Abs", "Sqrt", "Sin", "Cos"]
    ports = ", ".join(f"float[2,5] y{index}" for index in range(len(operators)))
    nodes = "\n".join(f"y{index} = {operator}(x)" for index, operator in enumerate(operators))
    model, inputs = models.make_model(f"net (float[2,5] x) => ({ports}) {{ {nodes} }}"), {"x": noise(2, 5)}
    np.savez(tmp_path / "in.npz", **inputs)
    for python in exported(model):
        printed = python("infer.py", tmp_path / "in.npz", "--save", tmp_path / "out.npz", "--repeat", "3")
        assert "as a CUDA graph" in printed
        assert_as_the_model(model, inputs, tmp_path / "out.npz")


def test_shapes_and_shape_inputs_change_between_runs(exported, tmp_path):
    model = models.make_model(
        """net (float[N,1] x, int32[2] size) => (float[N,1] y, float[?,?] spread, int64[2] shape) {
            y = Tanh(x)
            mean = ReduceMean(x)
            wide = Cast <to = 7> (size)
            spread = Expand(mean, wide)
            shape = Shape(y)
        }"""
    )
    cases = [{"x": noise(rows, 1), "size": np.int32(size)} for rows, size in ((2, [2, 3]), (9, [2, 3]), (9, [6, 1]))]
    for python in exported(model, "--shape", "x=1x1,2x1,9x1", "--shape", "size=1x1,2x3,6x6"):
        assert_one_engine_takes(cases, model, python, tmp_path)


def test_an_output_sized_by_the_data(exported, toolchain, tmp_path):
    if toolchain.is_rtx or not toolchain.named_tensors:
        pytest.skip("for this TensorRT, such an output is padded to a fixed size")
    model = models.make_model(
        "net (float[30] x) => (int64[1,?] where) { high = Greater(x, half)\n where = NonZero(high) }",
        half=np.float32(0.5),
    )
    for python in exported(model, indices_too=False):
        assert_one_engine_takes([{"x": noise(30)}, {"x": noise(30) + 1}], model, python, tmp_path)


def test_a_large_input_is_right_whatever_its_type_and_order(exported, tmp_path):
    model, x = models.make_model("net (float[200,300] x) => (float[200,300] y) { y = Relu(x) }"), noise(200, 300)
    for python in exported(model, indices_too=False):
        assert_one_engine_takes([{"x": x}, {"x": np.asfortranarray(x + 1)}], model, python, tmp_path)
        np.savez(tmp_path / "in.npz", x=np.float64(x))
        python("infer.py", tmp_path / "in.npz", "--save", tmp_path / "out.npz")
        assert_as_the_model(model, {"x": x}, tmp_path / "out.npz")
