import numpy as np
from hypothesis import given

from core.shapes.ranges import InputRange, Range, fixed
from tests.models import make_model, single
from tests.rules.harness import check, choices, operators, refusal, repair


@given(choices)
def test_sh01_an_input_with_no_shape(c):
    side = c.int(3, 9)
    model = single("Conv", ["float[]", (2, 3, 3, 3)], opset=c.one(11, 17))
    repaired = check(
        model,
        "8.5",
        "SH01",
        ranges=[InputRange("in0", Range((1, 3, side, side), (1, 3, side, side), (4, 3, side, side)))],
    )
    assert [dim.dim_value for dim in repaired.graph.input[0].type.tensor_type.shape.dim] == [0, 3, side, side]


@given(choices)
def test_sh02_names_the_reshape_that_bakes_in_the_batch(c):
    batch, width = c.int(1, 4), c.int(1, 5)
    model, ranges = (
        single("Reshape", [f"float[N,2,{width}]", np.int64([batch, 2 * width])]),
        [InputRange("in0", fixed((batch, 2, width)), guess="a guess")],
    )
    check(model, c.one("8.5", "rtx"), "SH02", ranges=ranges)
    outcome = repair(model, "8.5", ranges)[1]
    assert list(outcome.applied["SH02"]) == ["Reshape"]
    assert outcome.interface_changes["SH02"] == [f"in0 is now fixed at {batch}x2x{width}."]


@given(choices)
def test_sh03_parameters_that_follow_from_shapes(c):
    use, target = c.one(("y, i = TopK(x, k)", "8.5"), ("y = ReduceSum(x, k)", "rtx"), ("y = Unsqueeze(x, k)", "8.2"))
    model = make_model(
        f"net (float[N,2,{c.int(3, 6)}] x) => (float[] y) {{ s = Shape(x)\n two = Gather(s, one)\n k = Sub(two, less)\n {use} }}",
        c.one(13, 17),
        one=[1],
        less=c.int(0, 1),
    )
    assert "Shape" not in operators(check(model, target, "SH03"))


@given(choices)
def test_sh04_constant_work(c):
    model = make_model(
        "net (float[N,9] x) => (float[] y) { i = Unique(values)\n y = Gather <axis = 1> (x, i) }",
        c.one(11, 17),
        values=c.ints(5, 0, 8),
    )
    assert operators(check(model, c.one("7.1", "8.5", "rtx"), "SH04")) == ["Gather"]


def test_sh04_does_not_fold_what_would_blow_up():
    model = make_model(
        "net (float[1] x) => (float[] y) { big = Expand(one, size)\n y = Add(x, big) }",
        10,
        one=np.float32(1),
        size=[10**6, 10**6],
    )
    assert "has no Expand" in refusal(model, "6.0")


@given(choices)
def test_sh05_unused_inputs(c):
    model = make_model(f"net (float[{c.int(1, 4)}] spare, float[N,2] x) => (float[] y) {{ y = Relu(x) }}", c.one(9, 11))
    assert check(model, c.one("6.0", "7.1"), "SH05").graph.input[0].name == "x"
    assert not repair(model, "8.5")[1].applied


@given(choices)
def test_sh06_unsorted_nodes(c):
    lines = ["b = Neg(a)", "a = Abs(x)", "c = Exp(b)"]
    lines.insert(c.int(0, 3), "y = Add(c, a)")
    check(make_model(f"net (float[N,2] x) => (float[] y) {{ {chr(10).join(lines)} }}", c.one(11, 17)), "8.5", "SH06")


@given(choices)
def test_sh07_dead_nodes(c):
    model = make_model(
        f"net (float[{c.int(1, 5)}] x) => (float[] y) {{ unused = Unique(x)\n y = Relu(x) }}", c.one(11, 17)
    )
    assert operators(check(model, c.one("8.2", "rtx"), "SH07")) == ["Relu"]


@given(choices)
def test_ve01_lowers_what_changed_meaning(c):
    x, axis, opset = f"float[N,{c.int(4, 7)},4,5]", c.one(1, 2, -1, -3), c.one(18, 19, 21)
    model = c.one(
        single(c.one("Softmax", "LogSoftmax"), [x], opset=opset, axis=axis),
        single(c.one("ReduceMean", "ReduceMax", "ReduceSum"), [x, np.int64([axis])], opset=opset, keepdims=c.one(0, 1)),
        single("Split", [x], ["float"] * 2, opset, axis=axis, num_outputs=2),
        single("Pad", [x, np.int64([1, 2]), None, np.int64([-1])], opset=opset),
        single("Clip", [x, None, np.float32(0.5)], opset=opset),
        single("Unsqueeze", [x, np.int64([axis])], opset=opset),
        single("Reshape", [x, np.int64([-1, 5])], opset=opset, allowzero=1),
        single(
            "Resize",
            [x, None, np.float32([2, 3])],
            opset=opset,
            axes=[2, 3],
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        ),
    )
    target, newest = c.one(("6.0", 10), ("7.1", 11), ("8.2", 13), ("8.5", 17))
    assert check(model, target, "VE01").opset_import[0].version == newest


def test_ve01_renames_the_grid_sample_mode_that_would_fall_back_to_nearest():
    repaired = check(single("GridSample", ["float[1,2,4,4]", "float[1,3,3,2]"], opset=20, mode="linear"), "8.5", "VE01")
    assert repaired.graph.node[0].attribute[0].s == b"bilinear"


@given(choices)
def test_ve02_ir_version(c):
    model = single("Conv", [f"float[1,3,{c.int(3, 6)},4]", (2, 3, 3, 3)], opset=c.one(9, 10))
    model.ir_version = c.int(7, 9)
    target, version = c.one(("6.0", 3), ("7.1", 6))
    assert check(model, target, "VE02").ir_version == version


@given(choices)
def test_ve03_rules_reach_into_functions(c):
    model = make_model(
        f"""net (float[N,{c.int(1, 4)}] x) => (float[] y) {{ a = local.block(x)\n y = local.block(a) }}
        <domain: "local", opset_import: ["": 18]> block (a) => (b) {{ b = Mish(a) }}""",
        18,
        ["local"],
    )
    assert not check(model, c.one("8.2", "8.5"), "VE03").functions


def test_an_old_opset_is_raised_when_a_repair_needs_it():
    model = make_model(
        """net (float[1,2,4,4] x) => (float[] y) {
            big = Upsample <mode = "linear"> (x, scales)
            pooled, indices = MaxPool <kernel_shape = [2,2], strides = [2,2]> (big)
            spread = MaxUnpool <kernel_shape = [2,2], strides = [2,2]> (pooled, indices)
            y = Softmax(spread)
        }""",
        9,
        scales=np.float32([1, 1, 2, 2]),
    )
    assert check(model, "8.5", "OP19").opset_import[0].version == 11
