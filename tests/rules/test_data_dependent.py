import numpy as np
from hypothesis import given

from tests.models import make_model, single
from tests.rules.harness import check, choices, operators, repair


@given(choices)
def test_ds01_suppression_pads_its_output_where_it_must(c):
    batch, classes, boxes = c.int(1, 2), c.int(1, 3), c.int(5, 20)
    limits = [np.int64([c.int(1, 30)]), np.float32([c.one(0.1, 0.5)]), c.one(None, np.float32([0.4]))]
    model = single(
        "NonMaxSuppression",
        [f"float[{batch},{boxes},4]", f"float[{batch},{classes},{boxes}]", *limits],
        ["int64"],
        c.one(11, 17),
        center_point_box=c.one(0, 1),
    )
    positive = np.float32(np.random.default_rng(boxes).uniform(0, 2, (batch, boxes, 4)))
    check(model, c.one("8.2", "rtx"), "DS01", {"in0": positive})
    assert "always has" in repair(model, "rtx")[1].interface_changes["DS01"][0]
    assert not repair(model, "8.5")[1].applied


@given(choices)
def test_ds01_selected_rows(c):
    tail = c.one(
        "y = ReduceSum(rows, first)",
        "e = Exp(rows)\n y = ReduceMean <axes = [0]> (e)",
        "y = ReduceMax <keepdims = 0> (rows)",
        "y = MatMul(rows, weights)",
        "doubled = Add(rows, rows)\n y = ScatterND(x, places, doubled)",
        "y = Concat <axis = 0> (rows, x, rows)",
    )
    model = make_model(
        f"""net (float[{c.int(8, 15)},3] x) => (float[] y) {{
            column = Gather <axis = 1> (x, index)
            high = Greater(column, limit)
            found = NonZero(high)
            places = Transpose(found)
            rows = GatherND(x, places)
            {tail}
        }}""",
        c.one(13, 17),
        index=c.int(0, 2),
        limit=np.float32(-0.5),
        first=[0],
        weights=(3, 2),
    )
    check(model, c.one("8.2", "rtx"), "DS01")


def detector(classes, anchors, total, opset):
    """The way that TensorFlow's detectors end: suppress each class, sort, drop some, keep the best, and pad."""
    per_class = "\n".join(
        f"""scores{k} = Slice(scores, from{k}, to{k}, second)
            selected{k} = NonMaxSuppression(boxes, scores{k}, limit, overlap, threshold)
            index{k} = Gather <axis = 1> (selected{k}, two)
            flat{k} = Reshape(scores{k}, any)
            kept_scores{k} = Gather(flat{k}, index{k})
            kept_boxes{k} = Gather(rows, index{k})"""
        for k in range(classes)
    )
    edges = {f"{side}{k}": [k + (side == "to")] for k in range(classes) for side in ("from", "to")}
    return make_model(
        f"""net (float[1,{anchors},4] boxes, float[1,{classes},{anchors}] scores) => (float[] best, int64[] count) {{
            rows = Squeeze(boxes, first)
            {per_class}
            all_scores = Concat <axis = 0> ({", ".join(f"kept_scores{k}" for k in range(classes))})
            all_boxes = Concat <axis = 0> ({", ".join(f"kept_boxes{k}" for k in range(classes))})
            found = Shape(all_scores)
            sorted, order = TopK(all_scores, found)
            ranked = Gather(all_boxes, order)
            left = Gather <axis = 1> (ranked, zero)
            inside = Greater(left, edge)
            where = NonZero(inside)
            places = Squeeze(where, first)
            visible = Gather(ranked, places)
            top = Slice(visible, first, total)
            shape = Shape(top)
            count = Slice(shape, first, second)
            missing = Sub(total, count)
            pads = Concat <axis = 0> (first, first, missing, first)
            best = Pad(top, pads)
        }}""",
        opset,
        limit=[5],
        overlap=np.float32([0.3]),
        threshold=np.float32([0.5]),
        two=2,
        zero=0,
        any=[-1],
        first=[0],
        second=[1],
        edge=np.float32(-1.5),
        total=[total],
        **edges,
    )


@given(choices)
def test_ds01_a_detector_keeps_its_outputs_with_one_loop_for_all_classes(c):
    total = c.int(2, 30)
    model, target = detector(c.int(1, 6), c.int(6, 25), total, c.one(13, 17)), c.one("7.1", "8.5", "rtx")
    repaired = check(model, target, "DS01")
    assert operators(repaired).count("Loop") == 1
    assert [dim.dim_value for dim in repaired.graph.output[0].type.tensor_type.shape.dim] == [total, 4]
    assert not repair(model, target)[1].interface_changes["DS01"]


def test_ds01_a_detector_that_finds_nothing():
    check(
        detector(2, 8, 4, 13),
        "rtx",
        "DS01",
        {"scores": np.zeros((1, 2, 8), np.float32)},
        lambda *_: [np.zeros((4, 4)), np.zeros(1)],
    )


def test_ds01_assigning_through_a_mask():
    model = make_model(
        """net (float[4,5] x) => (float[] y) {
            high = Greater(x, half)
            found = NonZero(high)
            places = Transpose(found)
            ones = Cast <to = 7> (high)
            total = ReduceSum <keepdims = 0> (ones)
            count = Unsqueeze(total, first)
            values = Expand(half, count)
            y = ScatterND(x, places, values)
        }""",
        half=np.float32(0.5),
        first=[0],
    )
    check(model, "rtx", "DS01")


def test_ds01_suppression_behind_a_guard_for_no_boxes():
    model = make_model(
        """net (float[12,4] boxes, float[12] scores) => (float[] y) {
            high = Greater(scores, limit)
            found = NonZero(high)
            places = Squeeze(found, first)
            some_boxes = Gather(boxes, places)
            some_scores = Gather(scores, places)
            size = Size(some_boxes)
            none = Equal(size, zero)
            kept = If(none) <
                then_branch = nothing () => (int64[] a) { a = Identity(empty) },
                else_branch = suppress () => (int64[] b) {
                    batch = Unsqueeze(some_boxes, first)
                    classes = Unsqueeze(some_scores, both)
                    selected = NonMaxSuppression(batch, classes, many, limit)
                    b = Gather <axis = 1> (selected, two)
                }>
            best = Slice(kept, first, three)
            y = Gather(some_boxes, best)
        }""",
        limit=np.float32([0.3]),
        first=[0],
        both=[0, 1],
        zero=0,
        two=2,
        three=[3],
        many=[2**63 - 1],
        empty=np.zeros(0, np.int64),
    )
    assert check(model, "rtx", "DS01").graph.output[0].type.tensor_type.shape.dim[0].dim_value == 3
    check(model, "rtx", "DS01", {"scores": np.zeros(12, np.float32)})
