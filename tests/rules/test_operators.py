import numpy as np
from hypothesis import given

from tests.models import make_model, single
from tests.rules.harness import check, choices, dims, interpret, operators, refusal


@given(choices)
def test_op01_standard_function_bodies(c):
    x, opset = f"float[N,{c.int(2, 6)},4]", c.one(20, 21, 22)
    model = c.one(
        single("Gelu", [x], opset=opset, approximate=c.one("none", "tanh")),
        single(c.one("Mish", "HardSwish", "Celu"), [x], opset=opset),
        single("GreaterOrEqual", [x, np.float32(0.3)], ["bool"], opset),
        single("RMSNormalization", [x, (4,)], opset=23),
        single("CenterCropPad", ["float[2,7,4]", np.int64([4, 4])], opset=opset, axes=[1, 2]),
    )
    check(model, "7.1", "OP01")


@given(choices)
def test_op01_affine_grid_and_attention(c):
    space, heads = c.ints(c.int(2, 3), 2, 5), f"float[2,2,{c.int(1, 4)},4]"
    model = c.one(
        single(
            "AffineGrid",
            [f"float[2,{len(space)},{len(space) + 1}]", np.int64([2, 1, *space])],
            opset=20,
            align_corners=c.one(0, 1),
        ),
        single("Attention", [heads] * 3, opset=23, is_causal=c.one(0, 1)),
    )
    check(model, c.one("8.5", "rtx"), "OP01", reference=interpret)


@given(choices)
def test_op02_layer_normalization(c):
    shape, axis = c.ints(2, 2, 6), c.one(-1, -2, 1, 2)
    weights = tuple(shape[axis % 3 - 1 :])
    model = single(
        "LayerNormalization",
        [f"float[N,{dims(*shape)}]", weights, c.one(weights, None)],
        opset=c.one(17, 20),
        axis=axis,
    )
    check(model, c.one("6.0", "8.2", "8.5"), "OP02", atol=2e-4)


def test_op02_keeps_its_digits_when_the_mean_is_large():
    x = np.float32(3000 + np.random.default_rng(0).normal(size=(2, 16)))
    model = single("LayerNormalization", ["float[2,16]", np.ones(16, np.float32)], opset=17)
    exact = (x - x.mean(1, np.float64, keepdims=True)) / x.std(1, np.float64, keepdims=True)
    check(model, "8.5", "OP02", {"in0": x}, lambda *_: [exact], atol=1e-3)


@given(choices)
def test_op03_group_and_instance_normalization(c):
    x, groups = f"float[N,6,{dims(*c.ints(c.int(1, 2), 3, 5))}]", c.one(1, 2, 3)
    model = c.one(
        single("GroupNormalization", [x, (6,), (6,)], opset=21, num_groups=groups),
        single("InstanceNormalization", [x, (6,), (6,)], opset=c.one(11, 17), epsilon=1e-3),
    )
    check(model, c.one("8.2", "8.6"), "OP03", atol=2e-4)


@given(choices)
def test_op04_mod(c):
    kind, fmod = c.one(("float", 1), ("int32", 0), ("int64", 0), ("int32", 1))
    dtype = "float32" if kind == "float" else kind
    x = np.array(c.ints(6, -40, 40), dtype)
    check(
        single("Mod", [f"{kind}[6]", np.array(c.one(3, -4, 7), dtype)], [kind], c.one(11, 13), fmod=fmod),
        c.one("7.1", "8.4"),
        "OP04",
        {"in0": x},
    )


@given(choices)
def test_op05_special_values(c):
    x = np.float32([np.inf, -np.inf, np.nan, 0, 3.4e38, -3.4e38, c.int(-5, 5)])
    model = c.one(
        single("IsInf", ["float[7]"], ["bool"], detect_negative=c.one(0, 1), detect_positive=c.one(0, 1)),
        single("IsNaN", ["float[7]"], ["bool"]),
    )
    check(model, c.one("7.1", "8.0"), "OP05", {"in0": x})


@given(choices)
def test_op06_round(c):
    check(
        single("Round", ["float[9]"], opset=c.one(11, 13)),
        c.one("7.1", "8.0"),
        "OP06",
        {"in0": np.float32(c.ints(9, -30, 30)) / 4},
    )


@given(choices)
def test_op07_sign(c):
    check(single("Sign", ["float[5]"], opset=c.one(9, 13)), "7.1", "OP07", {"in0": np.float32(c.ints(5, -2, 2))})


@given(choices)
def test_op08_xor(c):
    check(single("Xor", [f"bool[N,{c.int(1, 5)}]"] * 2, ["bool"], c.one(9, 13)), c.one("7.1", "8.2"), "OP08")


@given(choices)
def test_op09_float_range(c):
    model = make_model(
        "net (float[N] x) => (float[] y) { s = Shape(x)\n n = Gather(s, first)\n end = Cast <to = 1> (n)\n r = Range(zero, end, one)\n y = Add(x, r) }",
        c.one(11, 13),
        first=0,
        zero=np.float32(0),
        one=np.float32(1),
    )
    check(model, c.one("7.1", "8.2"), "OP09")


@given(choices)
def test_op10_einsum(c):
    equation = c.one(
        "bij,bjk->bik",
        "...ij,...jk",
        "bii->bi",
        "bi,bj,bk->bkji",
        "bhqd,bkhd->bhqk",
        "ij->",
        "bI,bI->b",
        "...i,j->j...",
        "ij,ji",
    )
    sizes = {letter: c.int(1, 4) for letter in "ijkhqdI"} | {"b": "N"}
    inputs = [
        f"float[{dims(*(sizes[letter] for letter in term.replace('...', 'bh')))}]"
        for term in equation.split("->")[0].split(",")
    ]
    assert "Einsum" not in operators(
        check(single("Einsum", inputs, opset=c.one(12, 17), equation=equation), "8.0", "OP10")
    )


@given(choices)
def test_op11_resize_modes(c):
    mode, size = c.one("nearest", "linear", "cubic"), c.ints(2, 4, 9)
    target = c.one(
        [None, np.float32([1, 1, c.one(0.5, 1.5, 2), c.one(0.6, 3)])], [None, None, np.int64([2, 2, *c.ints(2, 2, 12)])]
    )
    model = single(
        "Resize",
        [f"float[2,2,{dims(*size)}]", *target],
        opset=c.one(13, 19),
        mode=mode,
        nearest_mode=c.one("round_prefer_floor", "round_prefer_ceil", "ceil"),
        exclude_outside=c.one(0, 1) * (mode == "cubic"),
        coordinate_transformation_mode=c.one("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"),
    )
    check(model, "6.0", "OP11")


@given(choices)
def test_op11_antialiasing_and_aspect_policies(c):
    policy, antialias = c.one(("stretch", 1), ("not_larger", 0), ("not_smaller", 1))
    model = single(
        "Resize",
        [f"float[N,2,{dims(*c.ints(2, 8, 16))}]", None, None, np.int64(c.ints(2, 4, 7))],
        opset=c.one(18, 19),
        axes=[2, 3],
        mode=c.one("linear", "cubic"),
        antialias=antialias,
        keep_aspect_ratio_policy=policy,
        exclude_outside=c.one(0, antialias),
    )
    check(model, c.one("8.5", "rtx"), "OP11")


@given(choices)
def test_op11_symmetric_and_cropping_coordinates(c):
    model = c.one(
        single(
            "Resize",
            ["float[1,1,5,7]", None, np.float32([1, 1, c.one(2, 1.7), 2])],
            opset=19,
            mode="linear",
            coordinate_transformation_mode="half_pixel_symmetric",
        ),
        single(
            "Resize",
            ["float[1,1,5,7]", np.float32([0, 0, 0.2, 0.1, 1, 1, c.one(0.7, 1.3), 0.8]), None, np.int64([1, 1, 4, 3])],
            mode="linear",
            coordinate_transformation_mode="tf_crop_and_resize",
            extrapolation_value=9.0,
        ),
    )
    check(model, c.one("8.5", "rtx"), "OP11")


@given(choices)
def test_op12_grid_sample(c):
    rank = c.int(2, 3)
    model = single(
        "GridSample",
        [f"float[N,2,{dims(*c.ints(rank, 2, 5))}]", f"float[N,{dims(*c.ints(rank, 1, 3))},{rank}]"],
        opset=20,
        mode=c.one("linear", "nearest"),
        padding_mode=c.one("zeros", "border", "reflection"),
        align_corners=c.one(0, 1),
    )
    check(model, c.one("7.1", "8.2") if rank == 2 else "8.5", "OP12")


def test_op12_declines_cubic_sampling_and_names_the_version_that_has_it():
    said = refusal(single("GridSample", ["float[1,1,4,4]", "float[1,2,2,2]"], opset=16, mode="bicubic"), "8.2")
    assert "cubically" in said and "TensorRT 8.5 (JetPack 5.1)" in said


@given(choices)
def test_op13_deform_conv(c):
    groups, offset_groups, stride, pad, taps = c.one(1, 2), c.one(1, 2), c.int(1, 2), c.int(0, 1), c.int(1, 2)
    out = (4 + 2 * pad - taps) // stride + 1
    mask = c.one(None, f"float[1,{offset_groups * taps**2},{out},{out}]")
    inputs = [
        "float[1,2,4,4]",
        (2, 2 // groups, taps, taps),
        f"float[1,{offset_groups * 2 * taps**2},{out},{out}]",
        (2,),
        mask,
    ]
    model = single(
        "DeformConv",
        inputs,
        opset=19,
        group=groups,
        offset_group=offset_groups,
        strides=[stride] * 2,
        pads=[pad] * 4,
        kernel_shape=[taps] * 2,
    )
    check(model, c.one("8.5", "rtx"), "OP13", reference=interpret)


@given(choices)
def test_op14_col2im(c):
    image, kernel, strides, dilations, pads = (
        c.ints(2, 5, 7),
        c.ints(2, 1, 3),
        c.ints(2, 1, 2),
        c.ints(2, 1, 2),
        c.ints(4, 0, 1),
    )
    blocks = np.prod(
        [(image[i] + pads[i] + pads[i + 2] - dilations[i] * (kernel[i] - 1) - 1) // strides[i] + 1 for i in (0, 1)]
    )
    inputs = [f"float[N,{2 * np.prod(kernel)},{blocks}]", np.int64(image), np.int64(kernel)]
    check(
        single("Col2Im", inputs, opset=18, strides=strides, dilations=dilations, pads=pads), c.one("8.5", "rtx"), "OP14"
    )


@given(choices)
def test_op15_dft(c):
    parts, axis, length = c.int(1, 2), c.int(1, 2), c.one(None, np.int64(4), np.int64(9))
    inverse = c.one(0, 1)
    options = {"inverse": inverse, "onesided": c.one(0, 1) * (parts == 1) * (1 - inverse)}
    x = f"float[N,{dims(*c.ints(2, 3, 8))},{parts}]"
    model = c.one(
        single("DFT", [x, length], opset=17, axis=axis, **options),
        single("DFT", [x, length, np.int64(axis)], opset=20, **options),
    )
    check(model, c.one("8.5", "rtx"), "OP15", reference=interpret)


@given(choices)
def test_op16_stft(c):
    size = c.one(4, 8)
    model = single(
        "STFT",
        [f"float[N,{c.int(12, 30)},1]", np.int64(c.int(1, 4)), (size,), np.int64(size)],
        opset=17,
        onesided=c.one(0, 1),
    )
    check(model, c.one("8.2", "10.3"), "OP16")


def pooling(c):
    return {
        "kernel_shape": c.ints(2, 2, 3),
        "strides": c.ints(2, 1, 3),
        "pads": c.ints(4, 0, 1),
        "ceil_mode": c.one(0, 1),
    }


@given(choices)
def test_op17_max_pool_indices_with_ties(c):
    shape = [2, 2, *c.ints(2, 6, 8)]
    model = single(
        "MaxPool",
        [f"float[N,{dims(*shape[1:])}]"],
        ["float", "int64"],
        c.one(12, 22),
        dilations=c.ints(2, 1, 2),
        storage_order=c.one(0, 1),
        **pooling(c),
    )
    check(model, c.one("8.5", "rtx"), "OP17", {"in0": np.float32(np.random.default_rng(0).integers(-2, 2, shape))})


@given(choices)
def test_op18_dilated_average_pool(c):
    options = pooling(c) | {"ceil_mode": 0}
    model = single(
        "AveragePool",
        [f"float[N,2,{dims(*c.ints(2, 6, 8))}]"],
        opset=19,
        dilations=[2, c.int(1, 2)],
        count_include_pad=c.one(0, 1),
        **options,
    )
    check(model, c.one("8.5", "rtx"), "OP18", reference=interpret)


@given(choices)
def test_op19_max_unpool(c):
    k = c.int(2, 3)
    window = f"<kernel_shape = [{k},{k}], strides = [{k},{k}]>"
    model = make_model(
        f"net (float[N,2,{dims(*c.ints(2, 4, 7))}] x) => (float[] y) {{ p, i = MaxPool {window} (x)\n s = Shape(x)\n y = MaxUnpool {window} (p, i, s) }}",
        c.one(11, 17),
    )
    check(model, c.one("8.2", "8.5", "rtx"), "OP19")


@given(choices)
def test_op20_scatter_reductions(c):
    reduction, target = c.one("add", "mul", "max", "min"), c.one("8.5", "rtx")
    depth, axis = c.int(1, 2), c.one(0, 1, -1)
    if c.one(True, False):
        indices = np.int64(c.ints(5 * depth, -3, 2)).reshape(5, depth)
        model = single(
            "ScatterND",
            ["float[3,4,2]", f"int64[5,{depth}]", f"float[5,{dims(*[4, 2][depth - 1 :])}]"],
            opset=18,
            reduction=reduction,
        )
    else:
        indices = np.int64(c.ints(6, -3, 2)).reshape(2, 3)
        model = single(
            "ScatterElements", ["float[3,4]", "int64[2,3]", "float[2,3]"], opset=18, reduction=reduction, axis=axis
        )
    check(model, target, "OP20", {"in1": indices})


@given(choices)
def test_op21_bit_shift(c):
    model = single(
        "BitShift", [f"uint8[N,{c.int(1, 4)}]", np.uint8(c.int(0, 7))], ["uint8"], 11, direction=c.one("LEFT", "RIGHT")
    )
    check(model, c.one("8.2", "8.5", "rtx"), "OP21")


@given(choices)
def test_op22_bitwise(c):
    kind, other = c.one(("uint8", "uint8[N,4]"), ("int32", np.int32(c.int(0, 300))))
    model = c.one(
        single(c.one("BitwiseAnd", "BitwiseOr", "BitwiseXor"), [f"{kind}[N,4]", other], [kind], 18),
        single("BitwiseNot", [f"{kind}[N,4]"], [kind], 18),
    )
    check(model, c.one("8.5", "rtx"), "OP22")


@given(choices)
def test_op23_compress(c):
    mask = c.one(np.array([*c.ints(3, 0, 1), 1], bool), "bool[4]")
    check(
        single("Compress", ["float[4,4]", mask], opset=c.one(11, 17), axis=c.one(0, -1, None)),
        c.one("8.5", "rtx"),
        "OP23",
    )


@given(choices)
def test_op24_large_top_k(c):
    k, largest = c.int(3841, 8000), c.one(0, 1)
    x = np.float32(np.random.default_rng(0).permutation(8000))[None]
    x[0, 5] = -np.inf
    check(
        single("TopK", ["float[1,8000]", np.int64([k])], ["float", "int64"], c.one(11, 17), largest=largest),
        c.one("8.5", "rtx"),
        "OP24",
        {"in0": x},
    )


@given(choices)
def test_op25_small_matrices(c):
    n = c.int(1, 4)
    x = np.float32(np.random.default_rng(n).uniform(-1, 1, (2, n, n)) + 3 * np.eye(n))
    check(single(c.one("Det", "com.microsoft.Inverse"), [f"float[N,{n},{n}]"]), c.one("8.5", "rtx"), "OP25", {"in0": x})


@given(choices)
def test_op26_padding(c):
    mode = c.one("constant", "reflect", "edge", "wrap")
    model = single(
        "Pad",
        ["float[N,4,5]", np.int64([0, c.int(1, 2), c.int(0, 2), 0, *c.ints(2, 0, 3)]), np.float32(1.5)],
        opset=19,
        mode=mode,
    )
    check(model, "8.5" if mode == "wrap" else c.one("6.0", "7.1"), "OP26", reference=interpret)


@given(choices)
def test_op27_triangle(c):
    model = single(
        "Trilu", [f"float[2,1,N,{c.int(2, 5)}]", c.one(None, np.int64(c.int(-2, 2)))], opset=14, upper=c.one(None, 0, 1)
    )
    check(model, c.one("8.2", "8.5"), "OP27")


@given(choices)
def test_op28_shape_slices(c):
    check(
        single("Shape", ["float[N,2,4]"], ["int64"], c.one(15, 17), start=c.one(1, -2), end=c.one(None, -1, 9)),
        "8.5",
        "OP28",
    )


@given(choices)
def test_op29_one_hot(c):
    model = c.one(
        single("OneHot", ["int64[2,3]", np.int64(4), np.float32([-1, 5])], opset=11, axis=c.one(-1, 0, 1)),
        single("Hardmax", ["float[N,3,4]"], opset=c.one(11, 13), axis=c.one(1, 2)),
    )
    check(
        model,
        "8.2",
        "OP29",
        {"in0": np.int64(c.ints(6, -4, 3)).reshape(2, 3)} if model.graph.node[0].op_type == "OneHot" else {},
    )


@given(choices)
def test_op30_indexed_gather(c):
    indices = np.int64(c.ints(8, -2, 1)).reshape(2, 2, 2)
    model = c.one(
        single("GatherElements", ["float[2,3,4]", "int64[2,2,2]"], axis=c.int(-1, 2)),
        single("GatherND", ["float[2,3,4]", "int64[2,2,2]"], batch_dims=c.one(0, 1)),
    )
    check(model, "7.1", "OP30", {"in1": indices})


@given(choices)
def test_op31_cumulative_sum(c):
    check(
        single(
            "CumSum",
            [f"float[N,{c.int(1, 5)},3]", np.int64(c.one(1, -1))],
            opset=c.one(11, 14),
            exclusive=c.one(0, 1),
            reverse=c.one(0, 1),
        ),
        "7.1",
        "OP31",
    )


@given(choices)
def test_op32_clip_with_computed_bounds(c):
    check(
        single("Clip", [f"float[N,{c.int(1, 5)}]", "float", c.one(None, np.float32(2))], opset=c.one(11, 13)),
        c.one("7.1", "8.2"),
        "OP32",
    )


@given(choices)
def test_op33_roi_align_defaults(c):
    model = single(
        "RoiAlign",
        ["float[1,2,8,8]", np.float32([[0, 1, c.int(3, 7), 6]]), np.int64([0])],
        opset=c.one(11, 13, 16),
        output_height=2,
    )
    names = [attribute.name for attribute in check(model, "8.5", "OP33").graph.node[0].attribute]
    assert "sampling_ratio" in names


@given(choices)
def test_op34_kernel_shape(c):
    kernel = c.ints(2, 1, 3)
    model = single(
        c.one("Conv", "ConvTranspose"), ["float[N,2,5,5]", f"float[2,2,{dims(*kernel)}]"], opset=c.one(11, 17)
    )
    assert list(check(model, "8.5", "OP34").graph.node[0].attribute[0].ints) == kernel
