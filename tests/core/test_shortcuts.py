"""What is skipped for speed must give what the long way gives."""

import itertools
import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

from core import pipeline
from core.errors import Refused
from core.folders import ROOT
from core.model.load import load_model
from core.settings import Settings
from core.verify.dry_run import DryRun
from tests import models

_SIZES = {"rows": (1, 2, 3), "columns": (1, 3, 4, 6, 9)}


def parsed(body, constants, result="float[a,b,c]", declared=""):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    signature = f"g (float[rows,2,columns] x) => ({result} y) <{', '.join(filter(None, [constants, declared]))}>"
    return onnx.parser.parse_model(f"{header} {signature} {{ {body} }}")


def outcomes(model):
    """For many shapes, whether the dry run passes and whether a real one does."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for rows, columns in itertools.product(*_SIZES.values()):
        inputs = {"x": np.ones((rows, 2, columns), np.float32)}
        try:
            runs = bool(session.run(None, inputs))
        except Exception:
            runs = False
        yield DryRun(model).passes(inputs), runs


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("y = Reshape(x, to)", "int64[3] to = {0, -1, 4}"),
        ("t = Transpose<perm=[0,2,1]>(x) m = MatMul(x, t) y = Add(m, x)", "float unused = {0}"),
        ("y = Conv<strides=[2]>(x, w)", "float[1,2,4] w = {1,1,1,1,1,1,1,1}"),
        (
            "p = Conv<strides=[2]>(x, w) u = ConvTranspose<strides=[2]>(p, w) y = Concat<axis=1>(u, x)",
            "float[2,2,2] w = {1,1,1,1,1,1,1,1}",
        ),
        (
            "p = Conv<strides=[2]>(x, w) u = Resize(p, , twice) y = Concat<axis=1>(u, x)",
            "float[2,2,2] w = {1,1,1,1,1,1,1,1}, float[3] twice = {1,1,2}",
        ),
        ("y = Gather<axis=2>(x, i)", "int64[2] i = {0, -4}"),
        ("y = LayerNormalization(x, w)", "float[3] w = {1,1,1}"),
        (
            "n = Shape<start=2>(x) p = Slice(table, zero, n) y = Add(x, p)",
            "float[4] table = {1,2,3,4}, int64[1] zero = {0}",
        ),
        (
            "s = Shape(x) n = Gather(s, two) i = Range(zero, n, one) p = Gather(table, i) y = Mul(x, p)",
            "float[4] table = {1,2,3,4}, int64 zero = {0}, int64 one = {1}, int64 two = {2}",
        ),
    ],
)
def test_a_dry_run_passes_at_exactly_the_shapes_that_run(body, constants):
    assert set(outcomes(parsed(body, constants))) == {(True, True), (False, False)}


def test_a_dry_run_leaves_values_unknown_operators_and_stale_shapes_to_a_real_run():
    for body in ("i = Cast<to=7>(x) y = Gather(table, i)", "y = Hardmax(x)"):
        assert set(outcomes(parsed(body, "float[2] table = {1, 2}"))) == {(False, True)}
    stale = parsed("p = Relu(x) q = Neg(p) y = Tanh(q)", "", declared="float[1,2,3] p")
    assert [passes for passes, _ in outcomes(stale)].count(True) == 1


def heavy():
    model = parsed("y = Relu(x)", "float small = {1}")
    for index, dtype in enumerate((np.float32, np.int64, np.float16)):
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(np.resize(np.arange(999, dtype=dtype), 1 << 19), f"w{index}")
        )
    return model


def test_large_weights_that_are_parsed_apart_come_back_whole(tmp_path, workbench):
    source = load_model(models.save(model := heavy(), tmp_path))
    assert len(source.apart) == 3
    (saved,) = workbench.standalone(workbench.adopt(source)[0], tmp_path / "out.onnx").values()
    assert onnx.ModelProto.FromString(saved) == model


def test_a_large_file_that_is_cut_short_or_claims_too_much_is_refused(tmp_path):
    path = models.save(model := heavy(), tmp_path)
    os.truncate(path, 5_000_000)
    with pytest.raises(Refused, match="truncated"):
        load_model(path)
    model.graph.initializer[1].dims.append(2)
    with pytest.raises(Refused, match="do not hold"):
        load_model(models.save(model, tmp_path))


def test_an_unchanged_model_is_not_parsed_again_but_new_weights_under_the_old_date_are_noticed(tmp_path):
    path, weights = tmp_path / "model.onnx", tmp_path / "weights.bin"
    onnx.save(models.convnet(), path, save_as_external_data=True, location=weights.name, size_threshold=0)
    assert not pipeline.convert(path, Settings(), lambda event: None).is_reused
    again = """import pathlib, sys; from core import pipeline, settings
assert pipeline.convert(pathlib.Path(sys.argv[1]), settings.Settings(), print).is_reused
assert "onnx" not in sys.modules"""
    subprocess.run([sys.executable, "-c", again, path], cwd=ROOT, check=True)
    before = weights.stat()
    weights.write_bytes(bytes(4) + weights.read_bytes()[4:])
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not pipeline.convert(path, Settings(), lambda event: None).is_reused
