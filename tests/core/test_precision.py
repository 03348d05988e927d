from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from core import pipeline
from core.engine.timings import Timings
from core.engine.toolchain import Toolchain
from core.precision.int8 import best_scale, worth_quantising
from core.precision.observe import BIN_CENTRES
from core.precision.plan import Plan
from core.precision.search import Search
from core.settings import Precision, Settings
from core.trials import Trials
from core.verify.cases import Case, Cases
from core.verify.compare import INT8_LIMITS
from core.verify.inputs import Sample
from core.verify.pictures import make_picture
from core.verify.standard import Standard
from core.verify.verdict import Status, Verdict
from tests import models

PICTURE = np.float32((make_picture(np.random.default_rng(9), 32, 32) - 0.45) / 0.225).transpose(2, 0, 1)[None]


@pytest.fixture
def fix(command, tmp_path):
    """The written graph, once TensorRT has built it, and the notes about it."""

    def run(model, *options):
        document = command("fix", models.save(model, tmp_path), "-o", tmp_path / "fixed.onnx", *options)
        assert document["error"] is None
        built = command("convert", tmp_path / "fixed.onnx", "--no-repair", "--no-timing", "--precision", "fp32")
        assert built["exit_code"] == 0
        onnx.checker.check_model(fixed := onnx.load(tmp_path / "fixed.onnx"), full_check=True)
        return fixed, " ".join(note["text"] for note in document["notes"])

    return run


def answers(model, value):
    """ONNX's own implementation really computes in float16."""
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, {model.graph.input[0].name: value})[0]


def quantised_layers(model):
    made = {node.output[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    return [node.name for node in model.graph.node if made.intersection(node.input[1:])]


def test_fp16_keeps_only_the_overflowing_nodes_in_fp32(fix, workbench):
    model, x = models.overflowing(), np.float32(np.random.default_rng(5).normal(size=(4, 16)))
    fixed, notes = fix(model, "--precision", "fp16")
    assert "3 of 6 nodes: square, mean, root" in notes
    np.testing.assert_allclose(answers(fixed, x), answers(model, x), atol=0.02)
    assert not answers(Plan(Precision.FP16, model).typed_model(workbench), x).any()


def test_fp16_finds_nodes_that_lose_digits_without_overflowing(fix):
    chain = "".join(f"t{i + 1} = Sin(t{i})\n" for i in range(30))
    model = models.make_model(
        f"net (float[4,16] t0) => (float[4,16] y) {{ {chain} [up] a = Add(t30, big)\n [down] y = Sub(a, big) }}",
        big=np.float32(3000),
    )
    assert "2 of 32 nodes" in (notes := fix(model, "--precision", "fp16")[1]) and "up" in notes and "down" in notes


@pytest.mark.parametrize("hard", [0, 17, 39])
def test_fp16_is_rescued_for_one_hard_sample_among_many(fix, tmp_path, hard):
    model = models.make_model(
        """net (float[1,16] x, float[1,1] level) => (float[1,16] y) {
            [up] raised = Add(x, level)
            [down] back = Sub(raised, level)
            [bend] y = Sin(back)
        }"""
    )
    (folder := tmp_path / "samples").mkdir()
    for index, x in enumerate(np.float32(np.random.default_rng(1).normal(size=(40, 1, 16)))):
        np.savez(folder / f"{index}.npz", x=x, level=np.float32([[3000 * (index == hard)]]))
    assert (
        "2 of 3 nodes" in (notes := fix(model, "--precision", "fp16", "--samples", folder)[1]) and "bend" not in notes
    )


def test_nodes_that_a_repair_made_are_reported_under_the_users_name(fix):
    model = models.make_model(
        """net (float[4,16] x) => (float[4,16] y) {
            [project] large = MatMul(x, w)
            [norm] y = LayerNormalization(large, gain)
        }""",
        17,
        w=np.float32(np.random.default_rng(0).normal(0, 400, (16, 16))),
        gain=(16,),
    )
    assert "1 of 2 nodes: norm." in fix(model, "--precision", "fp16", "--target", "8.5")[1]


def test_a_cast_to_half_leaves_the_rest_of_an_fp32_engine_in_fp32():
    plan = Plan(Precision.FP32, models.partly_half())
    assert plan.flags() == ["FP16"] and set(plan.constraints().values()) == {True}
    assert not Plan(Precision.FP32, models.overflowing()).constraints()


def test_the_same_plan_gives_constraints_and_casts(workbench):
    plan = Plan(Precision.FP16, models.overflowing(), ("square", "mean", "root"))
    typed = onnx.shape_inference.infer_shapes(plan.typed_model(workbench)).graph
    floats = {value.name for value in typed.value_info if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
    in_float = [node.output[0] for node in typed.node if node.output[0] in floats and node.op_type != "Cast"]
    assert (
        in_float
        == [name for name, is_held in plan.constraints().items() if is_held]
        == ["squares", "variance", "spread"]
    )


def test_bf16_is_written_where_the_target_has_it(fix, command, tmp_path, toolchain):
    if toolchain.cannot_use_bf16:
        pytest.skip(toolchain.cannot_use_bf16)
    fixed, _ = fix(models.classifier(), "--precision", "bf16")
    assert {tensor.data_type for tensor in fixed.graph.initializer} == {onnx.TensorProto.BFLOAT16}
    old = command("fix", tmp_path / "model.onnx", "-o", tmp_path / "old.onnx", "--precision", "bf16", "--target", "8.5")
    assert "cannot read BF16" in old["error"]["cause"]


@pytest.mark.parametrize("opset", [11, 13])
def test_int8_is_symmetric_per_channel_and_close(fix, tmp_path, opset):
    model = models.classifier()
    model.opset_import[0].version = opset
    fixed, _ = fix(model, "--precision", "int8", "--samples", models.pictures(tmp_path / "samples"))
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in fixed.graph.initializer}
    pairs = [node for node in fixed.graph.node if node.op_type == "QuantizeLinear"]
    assert all(weights[node.input[2]].dtype == np.int8 and not weights[node.input[2]].any() for node in pairs)
    assert [weights[node.input[1]].size for node in pairs if node.input[0] in weights] == [16, 16, 10]
    assert quantised_layers(fixed) == ["stem", "branch", "Add_3", "fc"]
    fixed.opset_import[0].version = 19  # the oldest Q/DQ that ONNX's own implementation has
    expected = answers(model, PICTURE)
    np.testing.assert_allclose(answers(fixed, PICTURE), expected, atol=0.05 * np.abs(expected).max())


def test_int8_leaves_out_the_layer_that_it_would_spoil(fix, tmp_path):
    model = models.classifier()
    stem, branch = (onnx.numpy_helper.to_array(tensor).copy() for tensor in model.graph.initializer[:2])
    stem[0], branch[:, 0] = np.abs(stem[0]) * 500, 0  # one huge channel, which takes up the whole range
    head = onnx.numpy_helper.to_array(model.graph.initializer[2]) * (np.arange(16) > 0)
    for tensor, values in zip(model.graph.initializer, (stem, branch, np.float32(head)), strict=False):
        tensor.raw_data = values.tobytes()
    fixed, notes = fix(model, "--precision", "int8", "--samples", models.pictures(tmp_path / "samples"))
    assert quantised_layers(fixed) == ["stem"] and "Left out of INT8 for accuracy, 2 layers" in notes


@pytest.mark.parametrize(("share", "spared"), [(1, []), (0.7, ["rough"])])
def test_a_search_leaves_room_under_the_limit_on_typical_errors(share, spared):
    def imitation(nodes):
        error = 0.9 * INT8_LIMITS.typical * ("rough" in nodes)
        return SimpleNamespace(run=lambda inputs: {"y": inputs["x"] + error}, close=lambda: None)

    values = np.ones((1, 64), np.float32)
    cases = Cases([Case(Sample("opt", {"x": values}), {"y": values})])
    search = Search(["fine", "rough"], set, imitation, cases, Standard(INT8_LIMITS, frozenset(), {}, ""), print)
    search.spare_until_accurate(2, share)
    assert search.spared == spared


def test_int8_that_no_engine_will_confirm_leaves_room(tmp_path, monkeypatch):
    shares = []
    monkeypatch.setattr(Search, "spare_until_accurate", lambda search, most, share: shares.append(share))
    monkeypatch.setattr(Toolchain, "cannot_run", "There is no GPU.")
    settings = Settings(Precision.INT8, samples=models.pictures(tmp_path / "samples"))
    pipeline.convert(models.save(models.classifier(), tmp_path), settings, lambda event: None)
    assert shares == [0.7]


@pytest.mark.parametrize(
    ("left_out", "quantised"),
    [("", "abcdefgh"), ("a", "bcdefgh"), ("db", "efgh"), ("f", "abcdegh"), ("bg", "cdefh"), ("efgh", "abcd")],
)
def test_int8_starts_after_an_opening_that_is_half_float(left_out, quantised):
    assert worth_quantising(list("abcdefgh"), set(left_out)) == list(quantised)


def test_int8_is_never_calibrated_on_noise(command, tmp_path):
    document = command("convert", models.save(models.classifier(), tmp_path), "--precision", "int8")
    assert document["exit_code"] == 2 and "needs real samples" in document["error"]["cause"]


def test_a_scale_gives_up_a_rare_outlier():
    histogram = np.zeros(len(BIN_CENTRES), np.int64)
    histogram[np.searchsorted(BIN_CENTRES, [0.5, 1, 10])] = 10**7, 10**7, 1
    assert 1 <= best_scale(histogram, 10) * 127 < 2


@pytest.mark.parametrize(
    ("int8_ms", "int8_status", "kept", "said"),
    [
        (1, Status.VERIFIED, "int8", "INT8 runs 2.00 times as fast as FP16"),
        (3, Status.VERIFIED, "fp16", "INT8 was not worth it: it runs 0.67"),
        (1, Status.WRONG, "fp16", "INT8 was not worth it: Planted"),
    ],
)
def test_best_keeps_the_fastest_that_is_right(tmp_path, monkeypatch, int8_ms, int8_status, kept, said):
    def planted_verdict(trials, build):
        return Verdict(int8_status if build.plan.precision == "int8" else Status.VERIFIED, "Planted.")

    def planted_time(trials, build):
        ms = {"fp32": 4, "fp16": 2, "int8": int8_ms}[build.plan.precision]
        return Timings(ms, ms, ms, 1, 1, True, 1, 1, 1, ())

    monkeypatch.setattr(Toolchain, "cannot_run", "")
    monkeypatch.setattr(Trials, "_verify", planted_verdict)
    monkeypatch.setattr(Trials, "_time", planted_time)
    settings = Settings(Precision.BEST, samples=models.pictures(tmp_path / "samples"))
    record = pipeline.convert(models.save(models.classifier(), tmp_path), settings, lambda event: None).record
    assert record.precision == kept and [item.precision for item in record.candidates] == ["fp32", "fp16", "int8"]
    assert any(said in note.text for note in record.notes)
