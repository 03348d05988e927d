import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refused, UsageError
from core.shapes.ranges import Range, fixed, parse_request
from core.subject import open_subject
from core.verify.inputs import make_samples
from tests import models


@pytest.fixture
def plan(tmp_path):
    def choose(model, *requests):
        with open_subject(models.save(model, tmp_path), lambda event: None) as subject:
            choose.uses = subject.uses
            return subject.choose_shapes([parse_request(text) for text in requests])

    return choose


def test_a_dynamic_batch_gets_a_range_that_is_marked_as_a_guess(plan):
    (image,) = plan(models.convnet())
    assert image.shapes == Range((1, 3, 16, 16), (1, 3, 16, 16), (4, 3, 16, 16))
    assert "batch" in image.guess
    assert not plan(models.convnet(), "image=2x3x16x16")[0].guess


def test_the_picture_size_comes_from_the_metadata(plan):
    model = models.convnet("1,3,H,W")
    onnx.helper.set_model_props(model, {"imgsz": "[96, 160]"})
    assert plan(model)[0].shapes.opt == (1, 3, 96, 160)


def test_only_shapes_that_run_are_proposed(plan):
    model = models.make_model("net (float[N,1,H,W] x) => (float[] y) { f = Flatten(x)\n y = MatMul(f, w) }", w=(784, 2))
    assert plan(model)[0].shapes == Range((1, 1, 28, 28), (1, 1, 28, 28), (4, 1, 28, 28))
    with pytest.raises(Refused, match="does not run at x=1x1x9x9"):
        plan(model, "x=1x1x9x9")
    assert plan(models.single("Reshape", ["float[N,2]", np.int64([6, 2])]))[0].shapes == fixed((6, 2))


@pytest.mark.parametrize("dims", ["batch,length", "?,?"])
def test_inputs_that_belong_together_move_together(plan, dims):
    for requests in ((), ("input_ids=1x4,2x9,3x40",)):
        ids, mask = plan(models.token_model(dims), *requests)
        assert ids.shapes == mask.shapes and not ids.shapes.is_fixed


def test_two_question_marks_are_not_one_dimension(plan):
    model = models.make_model("net (float[A] a, float[A] b) => (float[] y) { y = Concat <axis = 0> (a, b) }")
    with pytest.raises(UsageError, match="share the dimension 'A'"):
        plan(model, "a=2", "b=3")
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = "?"
    assert [item.shapes.opt for item in plan(model, "a=2", "b=3")] == [(2,), (3,)]


def test_an_input_whose_values_set_shapes(plan):
    assert plan(models.shape_input_model(), "size=2x2,3x4,8x8")[1].values == Range((2, 2), (3, 4), (8, 8))


@pytest.mark.parametrize(
    ("request_text", "said"),
    [
        ("picture=1x3x16x16", "Its inputs are: image"),
        ("image=1x3x16", "4 dimensions"),
        ("image=1x3x17x16", "fixes dimension 2"),
        ("image=0x3x16x16", "at least 1"),
        ("image=2x3x16x16,1x3x16x16,4x3x16x16", "min ≤ opt ≤ max"),
        ("image=999999999x3x16x16", "at most"),
    ],
)
def test_impossible_requests(plan, request_text, said):
    with pytest.raises(UsageError, match=said):
        plan(models.convnet(), request_text)


def test_test_inputs_are_valid_at_every_corner(plan):
    ranges = plan(models.token_model())
    samples = make_samples(plan.uses, ranges)
    assert {sample.point for sample in samples} == {"min", "opt", "max"}
    for sample in samples:
        ids, mask = sample.inputs.values()
        assert ids.shape == getattr(ranges[0].shapes, sample.point) and 0 <= ids.min() <= ids.max() < 50
        assert mask[:, 0].all() and (np.diff(mask) <= 0).all()


def test_a_model_that_scales_its_own_pixels_gets_raw_ones(plan):
    ranges = plan(models.single("Div", ["float[1,3,32,32]", np.float32(255)]))
    assert all(100 < sample.inputs["in0"].max() <= 255 for sample in make_samples(plan.uses, ranges))


@given(st.text(min_size=1), st.lists(st.integers(0, 10**6), min_size=1, max_size=8))
def test_any_name_can_be_given_a_shape(name, shape):
    request = parse_request(f"{name}={'x'.join(map(str, shape))}")
    assert (request.name, request.range) == (name, fixed(tuple(shape)))
