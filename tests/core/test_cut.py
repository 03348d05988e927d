import numpy as np
import onnx
import onnxruntime
import pytest

from core.errors import Failure
from core.model.cut import cut_model
from core.model.interface import input_specs, output_specs
from tests.models import make_model

X = np.arange(-4, 4, dtype=np.float32).reshape(2, 4)


def branching():
    return make_model(
        """m (float[N,4] x, bool flag) => (float[N,2] y, float[N,2] z) {
            [scale] a = Mul(x, w)
            left, right = Split<axis=1>(a)
            y = Add(left, right)
            z = If(flag) <then_branch = t () => (float[N,2] inner) { inner = Neg(right) },
                          else_branch = e () => (float[N,2] other) { other = Abs(right) }>
        }""",
        w=np.full(4, 2, np.float32),
    )


def run(model, **inputs):
    onnx.checker.check_model(model, full_check=True)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def test_a_tail_goes_with_the_inputs_that_only_it_read():
    model = branching()
    cut = cut_model(model, (), ("right", "a", "a"))
    assert [spec.type_text for spec in output_specs(cut.graph)] == ["float32 N x 2", "float32 N x 4"]
    right, a = run(cut, x=X)
    assert (a == 2 * X).all() and (right == a[:, 2:]).all()
    assert model == branching() and cut_model(model, (), ()) is model


def test_a_head_goes_with_its_weights_and_subgraphs_keep_what_they_read():
    cut = cut_model(branching(), ("a",), ("z",))
    assert not cut.graph.initializer
    assert (run(cut, a=X, flag=np.array(True))[0] == -X[:, 2:]).all()


def test_one_output_of_a_node_can_become_an_input():
    (y,) = run(cut_model(branching(), ("left",), ("y",)), x=X, left=np.ones((2, 2), np.float32))
    assert (y == 1 + 2 * X[:, 2:]).all()


def custom():
    return make_model(
        "m (uint8[8] x) => (float[2] y) { a = vendor.Decode(x) b = Relu(a) c = Mul(b, w) d = vendor.Pick(c) "
        "y = vendor.Finish(d) }",
        domains=("vendor",),
        w=np.full(4, 2, np.float32),
    )


def test_the_type_after_a_custom_operator_comes_from_its_readers():
    cut = cut_model(custom(), ("a",), ("c",))
    assert [spec.dtype for spec in (*input_specs(cut.graph), *output_specs(cut.graph))] == ["float32"] * 2
    assert [node.op_type for node in cut.graph.node] == ["Relu", "Mul"]


@pytest.mark.parametrize(
    ("make", "inputs", "outputs", "complaint"),
    [
        (branching, (), ("rihgt",), "Did you mean 'right'"),
        (branching, (), ("scale",), "Use its output, 'a'"),
        (branching, ("w",), (), "is a weight"),
        (branching, (), ("inner",), "inside the If"),
        (branching, ("a",), ("a",), "both start and end"),
        (branching, (), ("x",), "both start and end"),
        (branching, ("y",), ("a",), "No output depends on 'y'"),
        (custom, (), ("d",), "known type"),
        (custom, ("d",), (), "known type"),
    ],
)
def test_a_bad_cut_says_why(make, inputs, outputs, complaint):
    with pytest.raises(Failure, match=complaint):
        cut_model(make(), inputs, outputs)
