import numpy as np
from hypothesis import given

from tests.models import make_model, single
from tests.rules.harness import check, choices, interpret, operators, repair, run


@given(choices)
def test_ty01_doubles_mixed_with_floats(c):
    step = f"a = {c.one('Sub', 'Mul')}(x, k)"
    text = f"net (float[N,{c.int(1, 5)}] x) => (float[N,?] y) {{ {step}\n y = Cast <to = 1> (a) }}"
    opset, value = c.one(9, 11, 17), c.one(0.5, -3.0)
    as_float = make_model(text, opset, k=np.float32(value))
    check(
        make_model(text, opset, k=np.float64(value)),
        c.one("6.0", "8.5", "rtx"),
        "TY01",
        reference=lambda _, feeds: run(as_float, feeds),
    )


def test_ty01_says_when_an_input_changes_type():
    outcome = repair(single("Abs", ["double[2]"], ["double"]), "rtx")[1]
    assert outcome.interface_changes["TY01"] == [
        "in0 is now float32 instead of float64.",
        "out0 is now float32 instead of float64.",
    ]


@given(choices)
def test_ty02_narrow_integers_wrap_as_before(c):
    kind, target = c.one("uint8", "int8"), c.one("7.1", "8.2", "8.5", "rtx")
    model = make_model(
        f"""net ({kind}[N,{c.int(2, 4)},4,4] x) => ({kind}[] y, float[] z) {{
            turned = Transpose <perm = [0,1,3,2]> (x)
            mixed = {c.one("Add", "Sub", "Mul", "Div")}(turned, k)
            y = MaxPool <kernel_shape = [2,2]> (mixed)
            z = Cast <to = 1> (y)
        }}""",
        14,
        k=np.array(c.int(1, 100), kind),
    )
    repaired = check(model, target, "TY02")
    keeps_type = kind == "uint8" and target in ("8.5", "rtx")
    assert (repaired.graph.input[0].type == model.graph.input[0].type) == keeps_type


@given(choices)
def test_ty02_casts_and_wide_unsigned_inputs(c):
    kind, to = c.one("uint16", "int16", "uint32", "uint64"), c.one(2, 3, 4)
    model = make_model(
        f"net ({kind}[N,5] x) => (float[] y) {{ a = Cast <to = {to}> (x)\n y = Cast <to = 1> (a) }}", c.one(11, 17)
    )
    check(model, c.one("8.2", "8.5", "rtx"), "TY02")


@given(choices)
def test_ty02_resizes_a_uint8_picture(c):
    scales = np.float32([1, 1, 2, 2])
    check(
        single("Resize", [f"uint8[N,1,{c.int(2, 6)},4]", None, scales], ["uint8"], mode=c.one("nearest", "linear")),
        c.one("8.5", "rtx"),
        "TY02",
    )


def test_ty02_leaves_a_uint8_input_that_is_cast_at_once():
    assert not repair(single("Cast", ["uint8[1,4]"], to=1), "8.5")[1].applied


@given(choices)
def test_ty03_slice_sentinels(c):
    step = c.one(1, 2, -1)
    bounds = [[c.int(0, 3)], [(2**63 - 1) * np.sign(step)], [1], [step]]
    check(
        single("Slice", [f"float[N,{c.int(4, 9)}]", *map(np.int64, bounds)], opset=c.one(10, 11)),
        c.one("6.0", "7.1"),
        "TY03",
    )


@given(choices)
def test_ty04_booleans_as_data(c):
    shape = f"bool[N,{c.int(2, 5)}]"
    operator, inputs = c.one(
        ("Equal", [shape] * 2),
        ("GatherElements", [shape, np.int64([[0, 0]])]),
        ("Pad", [shape, np.int64([0, 1, 0, 1])]),
    )
    check(
        single(operator, inputs, ["bool"], c.one(13, 17)),
        c.one("8.2", "8.5"),
        "TY04",
        reference=interpret if operator == "Pad" else run,
    )


@given(choices)
def test_ty05_casts_that_change_nothing(c):
    assert "Cast" not in operators(
        check(single("Cast", [f"float[N,{c.int(1, 5)}]"], opset=c.one(9, 10, 13), to=1), "6.0", "TY05")
    )


@given(choices)
def test_ty06_integers_in_float_operators(c):
    shape, x = f"int32[2,{c.int(3, 3)}]", np.int32([[3, -7, c.int(-50, 50)], [9, 0, 51]])
    model = c.one(
        single("Pow", [shape, np.int32(c.int(1, 3))], ["int32"]),
        single("MatMul", [shape, np.arange(6, dtype=np.int32).reshape(3, 2)], ["int32"]),
        single("ArgMax", [shape], ["int64"], axis=0),
        single("Clip", [shape, np.int32(-2), np.int32(8)], ["int32"]),
    )
    check(model, c.one("8.2", "8.5"), "TY06", {"in0": x})
