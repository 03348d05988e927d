import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from core.engine.shared_kernels import with_scalars_folded, with_scalars_spread
from tests import models

PICTURE = np.random.default_rng(0).standard_normal((2, 4, 9, 9), np.float32)


def assert_same_answers(changed, model):
    onnx.checker.check_model(changed)
    for given, wanted in zip(
        *(ReferenceEvaluator(one).run(None, {"x": PICTURE}) for one in (changed, model)), strict=True
    ):
        np.testing.assert_allclose(given, wanted, rtol=1e-4, atol=1e-5)


def scaled_conv(conv="Conv(t, w, b)", kernel=(6, 4, 1, 1), gain=0.3, outputs="float[N,C,A,B] y"):
    steps = "p = Add(x, a0)\n q = Mul(p, a1)\n r = Relu(q)\n s = Mul(gain, r)\n t = Add(s, a2)"
    random = np.random.default_rng(1)
    weights = {f"a{i}": np.float32([0.5 + i / 10]) for i in range(3)} | {"gain": np.float32(gain)}
    weights |= {"w": random.standard_normal(kernel, np.float32), "b": random.standard_normal(kernel[0], np.float32)}
    return models.make_model(f"net (float[N,4,H,W] x) => ({outputs}) {{ {steps}\n y = {conv} }}", **weights)


@pytest.mark.parametrize(
    ("options", "kept", "left"),
    [
        ({}, (), []),
        ({"conv": "Conv<group=2, strides=[2,2], pads=[0,0,0,0]>(t, w)", "kernel": (6, 2, 3, 3)}, (), []),
        ({"conv": "Conv<pads=[0,1,0,0]>(t, w, b)"}, (), ["s", "t"]),
        ({"conv": 'Conv<auto_pad="SAME_UPPER">(t, w, b)', "kernel": (6, 4, 3, 3)}, (), ["s", "t"]),
        ({"gain": 1 / 255}, (), ["s"]),
        ({"outputs": "float[N,C,A,B] y, float[N,4,H,W] s"}, (), ["s"]),
        ({}, ("t",), ["s", "t"]),
    ],
)
def test_learned_scalars_fold_into_an_unpadded_convolution(workbench, options, kept, left):
    model = scaled_conv(**options)
    for node in model.graph.node:
        node.name = node.output[0]
    folded = with_scalars_folded(model, workbench, kept)
    assert [node.output[0] for node in folded.graph.node] == ["p", "q", "r", *left, "y"]
    assert folded.graph.node[-1].name.split(" + ") == [name for name in "sty" if name not in left]
    assert_same_answers(folded, model)


def test_quick_builds_spread_learned_scalars_over_the_channels(workbench):
    steps = "".join(
        f"s{i} = Add({source}, three)\n t{i + 1} = Mul(s{i}, a{i})\n"
        for i, source in enumerate(("x", "t1", "t2", "t3"))
    )
    scalars = {f"a{i}": np.float32([0.5 + i / 10]) for i in range(4)}
    model = models.make_model(
        f"net (float[N,4,H,W] x) => (float[N,4,H,W] t4) {{ {steps} }}", three=np.float32(3), **scalars
    )
    spread = with_scalars_spread(model, workbench)
    assert [tuple(tensor.dims) for tensor in spread.graph.initializer] == [(), *[(1, 4, 1, 1)] * 4]
    assert_same_answers(spread, model)
