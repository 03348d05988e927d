import dataclasses
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnxruntime import InferenceSession

from core.engine.builder import build_engine
from core.engine.compiled_head import with_head_compiled
from core.engine.makeup import Makeup
from core.engine.toolchain import Gpu
from core.errors import Refused
from core.precision.plan import Plan
from core.settings import Precision, Settings
from tests import models


def scaled():
    text = "net (float[1,3,8,8] x) => (float[] y) { a = Conv(x, w)\n y = Mul(a, s) }"
    return models.make_model(text, w=(3, 3, 1, 1), s=np.float32(2))


def product():
    return models.make_model("net (float[4,8] x) => (float[] y) { y = MatMul(x, w) }", w=(8, 8))


def operators(options):
    return {node.op_type for node in onnx.load(options["model"]).graph.node}


@pytest.fixture
def options_for(toolchain, workbench):
    """What the runner of a TensorRT 8.5 would be asked."""

    def ask(model, shares_memory=False, kept=(), shortcuts=True, fails=lambda options: False, **settings):
        features = {"precision_flags": True, "optimization_levels": False, "refits": True, "is_rtx": False}
        gpu, asked = Gpu("A GPU", "8.7", 8 << 30, shares_memory), {}

        def call(command, timeout, **options):
            asked.update(options)
            if fails(options):
                raise Refused("It does not build.")
            return {"inputs": [], "outputs": [], "workspace_bytes": 0}

        runner = SimpleNamespace(
            toolchain=dataclasses.replace(toolchain, gpu=gpu, pycuda_problem="", **features), call=call
        )
        build_engine(
            runner, workbench, Plan(Precision.FP16, model, kept), (), Settings(rebuild=True, **settings), shortcuts
        )
        return asked

    return ask


@pytest.mark.parametrize(
    ("make", "flags", "half_only"),
    [
        (models.classifier, {"TF32", "FP16", "REFIT"}, True),
        (models.detector, {"TF32", "FP16", "REFIT"}, True),
        (scaled, {"TF32", "FP16"}, False),
        (product, {"FP16"}, False),
    ],
)
def test_a_build_follows_what_the_model_is_made_of(options_for, make, flags, half_only):
    options = options_for(make())
    assert (set(options["flags"]), options["half_only"]) == (flags, half_only)


def test_best_and_rescued_builds_try_every_kernel(options_for):
    best = options_for(models.classifier(), precision=Precision.BEST)
    assert "REFIT" not in best["flags"] and not best["half_only"]
    assert not options_for(models.classifier(), kept=("stem",))["half_only"]


def test_kernels_are_timed_more_than_once_only_on_a_desktop_gpu(options_for):
    assert options_for(models.classifier())["timing_runs"] > 1
    assert not options_for(models.classifier(), shares_memory=True)["timing_runs"]
    assert not options_for(models.classifier(), quick=True)["timing_runs"]


def test_a_head_is_compiled_only_for_an_engine_that_will_be_verified(options_for):
    assert "Where" in operators(options_for(models.detector()))
    for plain in (options_for(models.detector(), shortcuts=False), options_for(models.detector(), kept=("Mul_3",))):
        assert "Where" not in operators(plain) and "REFIT" not in plain["flags"]


def test_a_compiled_head_that_does_not_build_is_built_plainly(options_for):
    options = options_for(models.detector(), fails=lambda options: "Where" in operators(options))
    assert "Where" not in operators(options) and "REFIT" not in options["flags"]


@pytest.mark.parametrize("make", [models.detector, models.objectness_detector])
def test_a_compiled_head_gives_the_same_answers(make, workbench):
    model, inputs = make(), {"images": np.random.default_rng(0).random((1, 3, 64, 64), np.float32)}
    compiled = with_head_compiled(model, workbench, Makeup(model).head_to_compile)
    assert len(compiled.graph.node) > len(model.graph.node)
    plain, same = (InferenceSession(workbench.write(each)).run(None, inputs) for each in (model, compiled))
    np.testing.assert_array_equal(same, plain)


def test_arithmetic_that_a_layer_reads_or_absorbs_is_no_head():
    text = "net (float[1,3,8,8] x) => (float[] y) { r = Reshape(x, to)\n a = Mul(r, s)\n y = Conv(a, w) }"
    early = models.make_model(text, to=[1, 3, 4, 16], w=(3, 3, 1, 1), s=np.float32(2))
    assert not Makeup(early).head_to_compile and not Makeup(scaled()).head_to_compile
