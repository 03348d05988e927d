import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from core.engine.builder import build_engine
from core.engine.toolchain import Gpu
from core.precision.plan import Plan
from core.settings import Precision, Settings
from tests import models


def scaled():
    text = "net (float[1,3,8,8] x) => (float[] y) { a = Conv(x, w)\n y = Mul(a, s) }"
    return models.make_model(text, w=(3, 3, 1, 1), s=np.float32(2))


def product():
    return models.make_model("net (float[4,8] x) => (float[] y) { y = MatMul(x, w) }", w=(8, 8))


@pytest.fixture
def options_for(toolchain, workbench):
    """What the runner of a TensorRT 8.5 would be asked."""

    def ask(model, shares_memory=False, kept=(), **settings):
        features = {"precision_flags": True, "optimization_levels": False, "refits": True, "is_rtx": False}
        gpu, asked = Gpu("A GPU", "8.7", 8 << 30, shares_memory), {}

        def call(command, timeout, **options):
            asked.update(options)
            return {"inputs": [], "outputs": [], "workspace_bytes": 0}

        runner = SimpleNamespace(
            toolchain=dataclasses.replace(toolchain, gpu=gpu, pycuda_problem="", **features), call=call
        )
        build_engine(runner, workbench, Plan(Precision.FP16, model, kept), (), Settings(rebuild=True, **settings))
        return asked

    return ask


@pytest.mark.parametrize(
    ("make", "flags", "half_only"),
    [
        (models.classifier, {"TF32", "FP16", "REFIT"}, True),
        (models.detector, {"TF32", "FP16"}, True),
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
