import contextlib
import os
import resource

import numpy as np
import onnx
import pytest
from onnx import helper

from core.errors import Refused
from core.model.load import load_model
from core.model.loops import MAX_TRIPS
from core.runner.board import ROOT_VARIABLE
from core.verify.evaluator import EvaluationFailed, Evaluator
from tests.board.jetson import make_jetson
from tests.models import make_model, save


def summed(lines, **weights):
    """`lines` make the tensor `big`."""
    tail = "floats = Cast <to = 1> (big)\n total = ReduceSum(floats)\n y = Add(x, total)"
    return make_model(f"net (float[1] x) => (float[] y) {{ {lines}\n {tail} }}", **weights)


def chain(first, step, length, **weights):
    steps = "".join(f"a{index + 1} = {step.format(f'a{index}')}\n" for index in range(length))
    return summed(f"a0 = {first}\n {steps} big = Identity(a{length})", **weights)


def loop(count, goes_on, inner="b = Sin(a)", **weights):
    body = f"body (int64 i, bool go, float[1] a) => (bool again, float[1] b) {{ {inner}\n {goes_on} }}"
    return make_model(
        f"net (float[1] x) => (float[1] y) {{ y = Loop({count}, yes, x) <body = {body}> }}", yes=True, **weights
    )


def functions(count, last):
    """Each calls the next one twice."""
    model = make_model("net (float[1] x) => (float[1] y) { y = own.F0(x) }", 17, ["own"])
    for index in range(count):
        domain, _, name = (f"own.F{index + 1}" if index + 1 < count else last).rpartition(".")
        nodes = [helper.make_node(name, [a], [b], domain=domain) for a, b in ("ab", "bc")]
        model.functions.append(helper.make_function("own", f"F{index}", ["a"], ["c"], nodes, model.opset_import))
    return model


def nested(depth):
    model = make_model("net (float[1] x, bool c) => (float[1] y0) {}")
    graph = model.graph
    for level in range(depth):
        node = graph.node.add(op_type="If", input=["c"], output=[f"y{level}"])
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.output.add(name=f"y{level + 1}")
    graph.node.add(op_type="Relu", input=["x"], output=[f"y{depth}"])
    return model


def claiming(*dims):
    model = summed("big = Identity(w)", w=(2,))
    model.graph.initializer[0].dims[:] = dims
    return model


def external(name, count, **entries):
    tensor = onnx.TensorProto(name=name, data_type=1, dims=[count], data_location=onnx.TensorProto.EXTERNAL)
    for key, value in ({"location": "data.bin"} | entries).items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def with_weights(*tensors):
    model = summed(f"big = Sum({', '.join(tensor.name for tensor in tensors)})")
    model.graph.initializer.extend(tensors)
    return model


def sparse(values, size):
    model = summed("big = Identity(w)")
    model.graph.sparse_initializer.add(values=values, indices=helper.make_tensor("", 7, [1], [0]), dims=[size])
    return model


INNER_LOOP = """b = Loop(many, yes, a) <body = inner (int64 j, bool on, float[1] c) => (bool more, float[1] d) {
    more = Identity(on)
    d = Sin(c) }>"""
HOSTILE = {
    "filled": (summed("big = ConstantOfShape(s)", s=[100_000] * 3), "constant of 100000x100000x100000"),
    "spread": (summed("big = Expand(x, s)", s=[100_000] * 2), "tensor of 100000x100000"),
    "counted": (summed("big = Range(a, b, c)", a=0, b=2 * 10**9, c=1), "limit of 16,777,216"),
    "doubled": (chain("Shape(x)", "Concat <axis = 0> ({0}, {0})", 60), "limit of 16,777,216"),
    "many constants": (chain("ConstantOfShape(s)", "Sin({})", 200, s=[4096, 4096]), "pass 4.0 GiB"),
    "claimed": (claiming(10**6, 10**6), "do not hold"),
    "negative": (claiming(-1, -2), "do not hold"),
    "rank": (make_model(f"net (float[{'1,' * 99}1] x) => (float[] y) {{ y = Relu(x) }}"), "100 dimensions"),
    "one name": (make_model("net (float[1] x, float[2] x) => (float[] y) { y = Relu(x) }"), "2 inputs named 'x'"),
    "deep": (nested(13), "more than 12 deep"),
    "too deep to parse": (nested(200), "more than 12 deep"),
    "unfolding": (functions(40, "Relu"), "more than 1,000,000 nodes"),
    "long calls": (functions(2000, "Relu"), "50 calls deep"),
    "recursive": (functions(2, "own.F0"), "calls itself"),
    "endless": (loop('""', "again = Identity(go)"), "never ends"),
    "as good as endless": (loop("many", "again = Identity(yes)", many=2**63 - 1), "the limit is"),
    "loop in a loop": (loop("many", "again = Identity(go)", INNER_LOOP, many=10**7), "the limit is"),
    "absolute": (with_weights(external("w", 1, location="/outside.bin")), "outside its own folder"),
    "upward": (with_weights(external("w", 1, location="a/../../outside.bin")), "outside its own folder"),
    "upward on Windows": (with_weights(external("w", 1, location="..\\outside.bin")), "outside its own folder"),
    "linked folder": (with_weights(external("w", 1, location="up/outside.bin")), "outside its own folder"),
    "pipe": (with_weights(external("w", 1, location="pipe")), "missing"),
    "long name": (with_weights(external("w", 1, location="a" * 5000)), "missing"),
    "offset": (with_weights(external("w", 1, offset="9" * 5000)), "does not say where"),
    "short": (with_weights(external("w", 9, length=4)), "shorter"),
    "past the end": (with_weights(external("w", 2**40)), "truncated"),
    "read again": (with_weights(*(external(f"w{index}", 2**24) for index in range(99))), "over and over"),
    "sparse": (sparse(helper.make_tensor("w", 1, [1], [1]), 2**40), "sparse weight stands for"),
    "sparse outside": (sparse(external("w", 1, location="../outside.bin"), 4), "external data in a sparse"),
}


def write(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_file_is_refused_as_it_is_read(tmp_path, name):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "outside.bin").write_bytes(bytes(4))
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    with (folder / "data.bin").open("wb") as data:
        data.truncate(2**26)
    model, said = HOSTILE[name]
    with pytest.raises(Refused, match=said):
        load_model(write(model, folder))


def test_a_name_that_is_not_text(tmp_path):
    path = write(summed("big = Identity(named)", named=(99,)), tmp_path)
    path.write_bytes(path.read_bytes().replace(b"named", b"nam\xe9d"))
    with pytest.raises(Refused, match="not valid text"):
        load_model(path)


def test_refusals_fit_under_a_memory_cap(command, tmp_path):
    names = ("filled", "doubled", "many constants", "unfolding", "endless")
    for name in names:
        (tmp_path / f"{name}.onnx").write_bytes(HOSTILE[name][0].SerializeToString())
    paths = [tmp_path / f"{name}.onnx" for name in names]
    document = command("convert", *paths, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2))
    for name, result in zip(names, document["results"], strict=True):
        assert result["exit_code"] == 1 and HOSTILE[name][1] in result["error"]["cause"]


@pytest.mark.parametrize(
    "model",
    [
        nested(12),
        functions(8, "Relu"),
        loop("most", "again = Less(i, most)", most=2**63 - 1),
        summed("big = ConstantOfShape(s)", s=[8192, 8192]),
    ],
)
def test_a_model_within_the_limits_is_read(tmp_path, model):
    assert load_model(write(model, tmp_path)).proto == model


def test_a_loop_that_only_running_shows_to_be_endless(workbench):
    feeds = {"x": np.ones(1, np.float32)}
    with contextlib.closing(Evaluator(workbench, print)) as evaluator:
        finite = evaluator.open(loop('""', "again = Less(i, last)", "b = Add(a, x)", last=MAX_TRIPS // 100 - 1))
        assert finite.run(feeds)["y"] == MAX_TRIPS // 100 + 1
        with pytest.raises(EvaluationFailed, match="1,000,000 trips") as failure:
            evaluator.open(loop('""', "again = Less(last, i)", last=-1)).run(feeds)
    assert failure.value.is_endless


def test_the_reference_stays_within_the_free_memory(workbench, tmp_path, monkeypatch):
    monkeypatch.setenv(ROOT_VARIABLE, make_jetson(tmp_path)[ROOT_VARIABLE])
    model = make_model("net (int64[1] s) => (float[] y) { big = ConstantOfShape(s)\n y = ReduceSum(big) }")
    with contextlib.closing(Evaluator(workbench, print)) as evaluator:
        opened = evaluator.open(model)
        with pytest.raises(EvaluationFailed, match="more memory"):
            opened.run({"s": np.array([2**29])})
        assert opened.run({"s": np.array([9])})["y"] == 0


def test_a_model_over_2_gb_is_repaired_and_saved(command, tmp_path):
    count = 257 << 18  # 257 MiB of floats: eight of them only just pass 2 GiB, since the test's time goes on copying
    model = with_weights(*(external(f"w{index}", count, offset=index * count * 4) for index in range(8)))
    with (tmp_path / "data.bin").open("wb") as data:
        data.seek(8 * count * 4 - 4)
        data.write(b"last")
    fixed = tmp_path / "fixed.onnx"
    try:
        assert command("fix", save(model, tmp_path), "--target", "8.5", "-o", fixed)["exit_code"] == 0
        (weights,) = load_model(fixed).weight_files
        with weights.open("rb") as data:
            assert data.seek(-4, os.SEEK_END) > 2**31 and data.read() == b"last"
    finally:
        for path in tmp_path.iterdir():
            path.unlink()
