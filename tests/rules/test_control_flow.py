import numpy as np
from hypothesis import given

from tests.models import make_model
from tests.rules.harness import check, choices, operators, refusal


def squeeze_if(batch, tail, opset):
    return make_model(
        f"""net (float[{batch},3,4] x) => (float[] y) {{
            s = Shape(x)
            n = Gather(s, first)
            single = Equal(n, one)
            picked = If(single) <
                then_branch = then () => (float[] a) {{ a = Squeeze(x, first) }},
                else_branch = else () => (float[] b) {{ b = Identity(x) }}>
            y = {tail}
        }}""",
        opset,
        first=[0],
        one=[1],
        flat=[-1, 4],
    )


@given(choices)
def test_cf01_squeeze_written_as_if(c):
    batch, tail = c.one((1, "Relu(picked)"), ("N", "Reshape(picked, flat)"))
    assert "If" not in operators(check(squeeze_if(batch, tail, c.one(13, 17)), c.one("8.2", "8.5", "rtx"), "CF01"))


def test_cf01_asks_for_a_fixed_shape_when_the_rank_follows_the_batch():
    assert "one fixed shape" in refusal(squeeze_if("N", "Relu(picked)", 13), "8.5")


def test_rules_reach_into_subgraphs():
    model = make_model(
        """net (float[N,4] x, bool go) => (float[] y) {
            y = If(go) <then_branch = then () => (float[] a) { a = Mish(x) }, else_branch = else () => (float[] a) { a = Neg(x) }>
        }""",
        18,
    )
    assert operators(check(model, "8.5", "OP01")) == ["If"]
    assert "If" not in operators(check(model, "7.1", "CF01"))


def map_fn(body, batch="N", opset=13, state="", **weights):
    """A loop as tf2onnx writes it. `body` turns `item` into `result`."""
    return make_model(
        f"""net (float[{batch},4,6,3] x) => (float[] y) {{
            s = Shape(x)
            wide = Gather(s, zero64)
            n = Cast <to = 1> (wide)
            start = Less(zerof, n)
            last, y = Loop(forever, start, zero) <body = body (int64 trip, bool go, int32 i) => (bool again, int32 next, float[] result) {{
                next = Add(i, one)
                nextf = Cast <to = 1> (next)
                again = Less(nextf, n)
                item = Gather(x, i)
                {body}
            }}>
        }}""",
        opset,
        zero64=0,
        zerof=np.float32(0),
        zero=np.int32(0),
        one=np.int32(1),
        forever=2**63 - 1,
        **weights,
    )


@given(choices)
def test_cf02_map_fn_keeps_its_dynamic_batch(c):
    body = c.one(
        "result = Slice(item, minus, far, minus, minus)",
        "mean = ReduceMean(item)\n result = Sub(item, mean)",
        'a = Transpose <perm = [2,0,1]> (item)\n b = Unsqueeze(a, first)\n c = Resize <mode = "linear"> (b, , , size)\n result = Squeeze(c, first)',
        "a = Reshape(item, rows)\n b = MatMul(a, weights)\n c = Softmax(b)\n result = Concat <axis = 0> (c, weights)",
        "a, b = Split <axis = 1> (item)\n result = Max(a, b, zerof)",
    )
    model = map_fn(
        body,
        c.one("N", 1, 5),
        c.one(13, 17),
        minus=[-1],
        far=[-(10**9)],
        first=[0],
        size=[1, 3, *c.ints(2, 2, 7)],
        rows=[-1, 3],
        weights=(3, 2),
    )
    assert "Loop" not in operators(check(model, c.one("8.5", "rtx"), "CF02"))


@given(choices)
def test_cf03_a_body_that_needs_its_index_gets_a_trip_count(c):
    model = map_fn(f"result = {c.one('Add', 'Mul')}(item, nextf)", c.one("N", 12), c.one(11, 17))
    loop = next(node for node in check(model, c.one("8.5", "rtx"), "CF03").graph.node if node.op_type == "Loop")
    assert loop.input[0] and not loop.input[1]


@given(choices)
def test_cf04_growing_state(c):
    model = make_model(
        """net (float[N,1,4] x) => (float[] y) {
            y = Loop(trips, yes, x) <body = body (int64 i, bool go, float[N,?,4] a) => (bool again, float[N,?,4] b) {
                again = Identity(go)
                mean = ReduceMean <axes = [1]> (a)
                step = Tanh(mean)
                b = Concat <axis = 1> (a, step)
            }>
        }""",
        c.one(11, 17),
        trips=c.int(1, 6),
        yes=True,
    )
    assert "Loop" not in operators(check(model, c.one("6.0", "8.5", "rtx"), "CF04"))


def test_cf04_refuses_rows_whose_number_depends_on_the_data():
    model = make_model(
        """net (float x) => (float[] y) {
            last, y = Loop("", yes, x) <body = body (int64 i, bool go, float a) => (bool again, float b, float row) {
                b = Add(a, one)
                again = Less(b, nine)
                row = Identity(b)
            }>
        }""",
        yes=True,
        one=np.float32(1),
        nine=np.float32(9),
    )
    assert "depends on the data" in refusal(model, "8.5")


@given(choices)
def test_cf05_sequences(c):
    split = c.one(
        "SplitToSequence <axis = 1, keepdims = 0> (x)",
        "SplitToSequence <axis = -1> (x, two)",
        "SequenceConstruct(x, x)",
    )
    model = make_model(
        f"""net (float[N,3,4] x) => (float[] y) {{
            parts = {split}
            part = SequenceAt(parts, place)
            empty = SequenceEmpty()
            list = Loop(two, yes, empty) <body = body (int64 i, bool go, seq(float[]) before) => (bool again, seq(float[]) after) {{
                again = Identity(go)
                other = SequenceAt(parts, i)
                sum = Add(part, other)
                after = SequenceInsert(before, sum)
            }}>
            y = ConcatFromSequence <axis = {c.one(0, -1)}, new_axis = {c.one(0, 1)}> (list)
        }}""",
        c.one(13, 17),
        two=2,
        yes=True,
        place=c.one(0, -1),
    )
    check(model, c.one("8.2", "8.5", "rtx"), "CF05")
