import numpy as np
from hypothesis import given

from tests.models import make_model, single
from tests.rules.harness import check, choices, operators, repair

MS = "com.microsoft."


@given(choices)
def test_ms01_fused_activations(c):
    activation, parameters = c.one(
        ("Relu", None), ("LeakyRelu", [0.2]), ("Clip", [0.0, 0.5]), ("HardSigmoid", [0.3, 0.4])
    )
    model = c.one(
        single(
            MS + "FusedConv",
            ["float[N,2,5,5]", (3, 2, 3, 3), (3,)],
            opset=c.one(11, 17),
            activation=activation,
            activation_params=parameters,
            strides=c.ints(2, 1, 2),
        ),
        single(MS + "FusedGemm", ["float[N,4]", (3, 4), (3,)], transB=1, activation="LeakyRelu", activation_alpha=0.1),
        single(MS + "FusedMatMul", ["float[N,4,4]", "float[N,4,4]"], transA=c.one(0, 1), transB=c.one(0, 1), alpha=0.5),
    )
    check(model, c.one("8.5", "rtx"), "MS01")


@given(choices)
def test_ms02_gelus(c):
    name, bias = c.one(("Gelu", []), ("QuickGelu", []), ("FastGelu", []), ("FastGelu", [(4,)]), ("BiasGelu", [(4,)]))
    check(
        single(MS + name, [f"float[N,{c.int(1, 3)},4]", *bias], opset=c.one(11, 13, 18)),
        c.one("8.2", "8.5", "rtx"),
        "MS02",
    )


@given(choices)
def test_ms03_skip_normalizations(c):
    x, row = f"float[N,{c.int(1, 3)},8]", (8,)
    model = c.one(
        single(MS + "SkipLayerNormalization", [x, x, row, row, c.one(row, None)], opset=c.one(12, 17), epsilon=1e-5),
        single(MS + "SkipSimplifiedLayerNormalization", [x, x, row, c.one(row, None)], epsilon=1e-5),
        single("SimplifiedLayerNormalization", [x, row], epsilon=1e-5),
    )
    check(model, c.one("8.5", "rtx"), "MS03")


@given(choices)
def test_ms04_embedding(c):
    length = c.int(2, 5)
    ids = f"int32[2,{length}]"
    model = single(
        MS + "EmbedLayerNormalization",
        [ids, ids, (9, 8), (6, 8), (2, 8), (8,), (8,), ids],
        ["float", "int32"],
        c.one(12, 17),
        epsilon=1e-5,
    )
    tokens = np.int32(c.ints(2 * length, 0, 8)).reshape(2, length)
    check(
        model,
        c.one("8.5", "rtx"),
        "MS04",
        {"in0": tokens, "in1": tokens % 2, "in7": np.int32(np.arange(length) < [[1], [length]])},
    )


@given(choices)
def test_ms05_attention(c):
    length, heads = c.int(2, 5), c.one(1, 2, 4)
    x, kept = f"float[2,{length},8]", np.int32([1, length])
    mask = c.one(None, kept, np.int32(np.arange(length) < kept[:, None]))
    model = c.one(
        single(
            MS + "Attention",
            [x, (8, 24), (24,), mask],
            opset=c.one(12, 17),
            num_heads=heads,
            unidirectional=c.one(0, 1),
        ),
        single(MS + "MultiHeadAttention", [x, x, x, (24,), mask], num_heads=heads, scale=c.one(None, 0.3)),
    )
    check(model, c.one("8.5", "rtx"), "MS05")


def pair(c, kind, zero, scale=0.03, per_axis=False):
    text = "net (float[N,3,4] x) => (float[] y) { q = QuantizeLinear(x, scale, zero)\n y = DequantizeLinear(q, scale, zero) }"
    shape = (3,) * per_axis
    return make_model(text, c.one(13, 19), scale=np.full(shape, scale, np.float32), zero=np.full(shape, zero, kind))


@given(choices)
def test_qu01_unsigned_and_asymmetric_pairs(c):
    kind, zero = c.one(("uint8", 0), ("uint8", 128), ("uint8", 31), ("int8", -20))
    assert "QuantizeLinear" not in operators(
        check(pair(c, kind, zero, c.one(0.005, 0.03), c.one(True, False)), c.one("7.1", "8.5", "rtx"), "QU01")
    )


@given(choices)
def test_qu01_keeps_symmetric_pairs_and_floats_the_bias(c):
    assert "QU01" not in repair(pair(c, "int8", 0), "8.5")[1].applied
    model = make_model(
        """net (float[N,4] x) => (float[] y) {
            q = QuantizeLinear(x, scale, zero)
            a = DequantizeLinear(q, scale, zero)
            w = DequantizeLinear(weights, scale, zero)
            b = DequantizeLinear(bias, scale)
            y = Gemm(a, w, b)
        }""",
        scale=np.float32(0.02),
        zero=np.int8(0),
        weights=np.int8(c.ints(8, -99, 99)).reshape(4, 2),
        bias=np.int32(c.ints(2, -900, 900)),
    )
    assert operators(check(model, c.one("8.5", "rtx"), "QU01")).count("DequantizeLinear") == 2


@given(choices)
def test_qu02_qlinear_operators(c):
    s, z = np.float32(0.03125), np.uint8(c.int(100, 140))
    x, out = ["uint8[N,2,4,4]", s, z], [np.float32(0.11371), np.uint8(120)]  # no result falls on a rounding tie
    weights = np.uint8(np.random.default_rng(0).integers(0, 256, (2, 2, 4, 4)))
    model = c.one(
        single(
            "QLinearConv",
            [*x, weights, np.float32([0.002, 0.003]), np.uint8([128, 128]), *out, np.int32([500, -70])],
            ["uint8"],
            pads=c.ints(4, 0, 1),
        ),
        single("QLinearMatMul", [*x, weights[0, 0], np.float32(0.004), np.uint8(131), *out], ["uint8"]),
        single(MS + c.one("QLinearAdd", "QLinearMul"), [*x, *x, *out], ["uint8"]),
        single(
            MS + c.one("QLinearSigmoid", "QLinearGlobalAveragePool"), [*x, np.float32(0.007), np.uint8(3)], ["uint8"]
        ),
        single(MS + "QLinearConcat", [*out, *x, *x], ["uint8"], axis=1),
    )
    check(model, c.one("8.5", "rtx"), "QU02")


@given(choices)
def test_qu03_dynamic_quantisation(c):
    weights, zero = np.uint8(np.random.default_rng(0).integers(0, 256, (2, 2, 4, 4))), np.uint8(c.int(100, 150))
    model = c.one(
        single("MatMulInteger", ["uint8[N,4]", weights[0, 0], np.uint8(7), zero], ["int32"]),
        single("ConvInteger", ["uint8[N,2,5,5]", weights, np.uint8(7), zero], ["int32"], pads=c.ints(4, 0, 1)),
        single(
            MS + "DynamicQuantizeMatMul",
            ["float[N,4]", weights[0, 0], np.float32(0.01), zero, (4,)],
            opset=c.one(11, 17),
        ),
    )
    check(model, c.one("8.5", "rtx"), "QU03")
