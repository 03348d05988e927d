"""The pipeline's decisions. Where a test needs an engine's answers, a stand-in supplies them; builds are real."""

import dataclasses
import json

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from core import pipeline, survey
from core.engine.toolchain import Toolchain
from core.errors import ExitCode, MissingRequirement, Refused, UsageError
from core.folders import ROOT
from core.json_text import to_json
from core.model import workbench as workbench_module
from core.precision.half import to_half
from core.record import read_record, record_from, record_path
from core.repair.findings import Action
from core.repair.rules.small_matrices import SmallMatrices
from core.settings import Precision, Settings
from core.shapes.ranges import parse_request
from core.trials import Trials
from core.verify.verdict import Status, Verdict
from tests import models


def quiet(event):
    pass


def convert(model, folder, **settings):
    return pipeline.convert(models.save(model, folder), Settings(**settings), quiet)


@pytest.fixture
def verdicts(monkeypatch):
    """The status that engines of each precision get."""
    statuses = {}

    def planted(trials, build):
        return Verdict(statuses[build.plan.precision], "Planted.")

    monkeypatch.setattr(Toolchain, "cannot_run", "")
    monkeypatch.setattr(Trials, "_verify", planted)
    monkeypatch.setattr(Trials, "_time", lambda *arguments: None)
    return statuses


def test_with_no_gpu_auto_builds_fp32_and_says_not_run(tmp_path, no_gpu):
    record = convert(models.convnet(), tmp_path).record
    assert (record.precision, record.verdict.status, record.timings) == (Precision.FP32, Status.NOT_RUN, None)
    assert any("only in TensorRT-RTX" in note.text and note.important for note in record.notes)


@pytest.mark.parametrize(
    ("statuses", "built"),
    [([Status.VERIFIED] * 2, "fp16"), ([Status.WRONG, Status.VERIFIED], "fp32"), ([Status.NOT_RUN] * 2, "fp32")],
)
def test_auto_keeps_fp16_only_if_it_verifies(tmp_path, verdicts, statuses, built):
    verdicts.update(zip(("fp16", "fp32"), statuses, strict=True))
    assert convert(models.convnet(), tmp_path).record.precision == built


def test_auto_spends_no_fp16_build_on_integer_sums(tmp_path, verdicts):
    verdicts.update(fp32=Status.VERIFIED)
    model = models.make_model("""net (float[4,4] x) => (float[4,4] y) {
        q, scale, zero = DynamicQuantizeLinear(x)
        sums = MatMulInteger(q, q, zero, zero)
        y = Cast <to = 1> (sums)
    }""")
    record = convert(model, tmp_path).record
    assert record.precision == "fp32" and any("integer sums" in note.text for note in record.notes)


def test_a_wrong_engine_is_not_saved_and_the_earlier_one_stays(tmp_path, verdicts):
    verdicts.update(fp16=Status.VERIFIED)
    earlier = convert(models.convnet(), tmp_path)
    verdicts.update(fp16=Status.WRONG, fp32=Status.WRONG)
    wrong = convert(models.convnet("2,3,16,16"), tmp_path)
    assert (wrong.engine, wrong.exit_code) == (None, ExitCode.WRONG)
    assert read_record(earlier.engine) == earlier.record
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.engine", "model.engine.json", "model.onnx"]


def test_the_users_own_files_are_left_alone(tmp_path):
    (tmp_path / "model.engine").write_bytes(b"from trtexec")
    (tmp_path / "notes.txt").write_text("mine")
    assert convert(models.convnet(), tmp_path, precision=Precision.FP32).engine.name == "model-2.engine"
    assert (tmp_path / "model.engine").read_bytes() == b"from trtexec"
    for name in ("model.onnx", "notes.txt"):
        with pytest.raises(UsageError):
            convert(models.convnet(), tmp_path, output=tmp_path / name)


def test_settings_that_this_tensorrt_cannot_honour(tmp_path, no_gpu):
    with pytest.raises(MissingRequirement, match="no DLA core"):
        convert(models.convnet(), tmp_path, dla_core=0)


def test_the_fp16_graph_computes_in_half_and_keeps_its_interface(workbench):
    model = models.make_model(
        """net (float[1,3,8,8] x) => (float[] y, float[] z, int64[] best) {
            y = Conv(x, w)
            big = Resize(y, , scales)
            z = Mul(big, huge)
            best = ArgMax <axis = 1> (big)
        }""",
        w=(4, 3, 3, 3),
        scales=np.float32([1, 1, 2, 2]),
        huge=np.float32(1e6),
    )
    half = onnx.shape_inference.infer_shapes(to_half(model, workbench), check_type=True, strict_mode=True)
    types = {value.name: value.type.tensor_type.elem_type for value in half.graph.value_info}
    assert [
        node.op_type
        for node in half.graph.node
        if types.get(node.output[0]) == 10 and node.op_type not in ("Cast", "Constant")
    ] == ["Conv", "Resize"]
    feeds = {"x": np.float32(np.random.default_rng(0).random((1, 3, 8, 8)))}
    for expected, actual in zip(*(ReferenceEvaluator(graph).run(None, feeds) for graph in (model, half)), strict=True):
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, atol=0.003 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["record_format_1.json", "record_format_1_with_task.json"])
def test_no_value_of_a_stored_record_is_lost(name):
    def holds(now, then):
        if isinstance(then, dict):
            return all(holds(now[key], value) for key, value in then.items())
        if isinstance(then, list):
            return all(holds(*pair) for pair in zip(now, then, strict=True))
        return now == then

    stored = (ROOT / "tests" / "core" / name).read_bytes()
    assert holds(json.loads(to_json(record_from(stored, name))), json.loads(stored))


def test_a_record_of_format_1_still_opens(tmp_path):
    engine = tmp_path / "old.engine"
    engine.write_bytes(b"plan")
    stored = (ROOT / "tests" / "core" / "record_format_1.json").read_text()
    record_path(engine).write_text(stored)
    record = read_record(engine)
    assert record.verdict.status is Status.VERIFIED and record.timings.layers and record.repairs.findings
    record_path(engine).write_text(json.dumps(json.loads(stored) | {"format": 99}))
    with pytest.raises(Refused, match="newer Enginesmith"):
        read_record(engine)


def test_a_repair_that_changes_the_answers_is_found_undone_and_reported(tmp_path, monkeypatch):
    real = SmallMatrices.rewrite
    monkeypatch.setattr(SmallMatrices, "rewrite", lambda rule, node, e: e.Neg(real(rule, node, e)))
    model = models.make_model("net (float[2,2,2] x) => (float[2] y) { a = Mish(x)\n [det] y = Det(a) }", 18)
    diagnosis = survey.check_model(models.save(model, tmp_path), Settings(target="8.5"), quiet).diagnosis
    actions = {finding.code: finding.action for finding in diagnosis.findings}
    assert actions == {"OP01": Action.REPAIRED, "OP25": Action.UNDONE, "VE01": Action.REPAIRED}
    assert [blocker.nodes for blocker in diagnosis.blockers] == [("det",)]


def test_the_installed_parser_overrules_the_tables(tmp_path, toolchain, monkeypatch):
    from core import preparation

    known = preparation.target_of(toolchain)
    monkeypatch.setattr(
        preparation, "target_of", lambda _: dataclasses.replace(known, operators=known.operators - {"Xor"})
    )
    path = models.save(models.single("Xor", ["bool[2]"] * 2, ["bool"]), tmp_path)
    diagnosis = survey.check_model(path, Settings(), quiet).diagnosis
    assert diagnosis.asked_parser and not diagnosis.findings and not diagnosis.blockers


def test_every_blocking_node_is_listed_before_a_build(tmp_path):
    model = models.make_model(
        "net (float[9] x) => (float[] y) { [one] a = Unique(x)\n [two] b = vendor.Decode(a)\n [three] y = Unique(b) }",
        domains=["vendor"],
    )
    with pytest.raises(Refused, match="--plugin") as refusal:
        convert(model, tmp_path)
    assert sorted(refusal.value.nodes) == ["one", "three", "two"]


def test_a_guessed_size_is_fixed_for_a_repair_but_a_given_one_is_not(tmp_path):
    model = models.single("MaxPool", ["float[N,1,H,W]"], kernel_shape=[2, 2], dilations=[2, 2])
    found = survey.check_model(models.save(model, tmp_path), Settings(), quiet)
    assert found.diagnosis.interface_changes == ["in0 is now fixed at ?x1x224x224."]
    with pytest.raises(Refused, match="one fixed shape"):
        convert(model, tmp_path, shapes=(parse_request("in0=1x1x8x8,1x1x8x8,1x1x9x9"),))


def test_a_builder_failure_is_narrowed_down_to_a_small_model(tmp_path, toolchain):
    if not toolchain.is_rtx:
        pytest.skip("relies on a failure of TensorRT-RTX's builder")
    model = models.make_model(
        """net (float[1,2,5,4] x) => (float[] y) {
            a = Tanh(x)
            b = Mul(a, a)
            [attention] c = Attention(b, b, b, mask)
            d = Relu(c)
            y = Add(d, x)
        }""",
        23,
        mask=(5, 5),
    )
    with pytest.raises(Refused, match="these nodes: attention") as refusal:
        convert(model, tmp_path, skip=("OP01",), precision=Precision.FP32)
    assert refusal.value.nodes == ("attention",)
    assert [node.op_type for node in onnx.load(tmp_path / "model.failing.onnx").graph.node] == ["Attention"]


def test_an_invalid_node_is_blamed_on_the_model(tmp_path):
    for model in (
        models.single("MatMul", ["float[2,3]", (4, 4)]),
        models.single("MaxPool", ["float[1,1,4,4]"], ["float", "int64"]),
    ):
        (blocker,) = survey.check_model(models.save(model, tmp_path), Settings(), quiet).diagnosis.blockers
        assert blocker.model_at_fault and "not valid ONNX" in blocker.problem


def test_repairs_are_checked_at_an_opset_newer_than_onnx_runtime(tmp_path):
    model = models.single("Det", ["float[3,2,2]"], opset=25)
    diagnosis = survey.check_model(models.save(model, tmp_path), Settings(target="rtx"), quiet).diagnosis
    assert {finding.action for finding in diagnosis.findings} == {Action.REPAIRED}
    assert "matches" in diagnosis.comparison


def test_a_model_that_draws_random_numbers_is_not_called_wrong(tmp_path, monkeypatch):
    monkeypatch.setattr(Toolchain, "cannot_run", "")
    verdict = convert(models.single("RandomUniformLike", ["float[2,3]"]), tmp_path).record.verdict
    assert verdict.status is Status.NOT_RUN and "random" in verdict.reason


def test_a_model_past_the_protobuf_limit_is_saved_with_a_weights_file(tmp_path, monkeypatch):
    monkeypatch.setattr(workbench_module, "_INLINE_UP_TO", 1000)
    model = models.single("MatMul", ["float[1,200]", (200, 200)])
    fixed = survey.fix_model(models.save(model, tmp_path), tmp_path / "out" / "big.onnx", Settings(), quiet)
    assert sorted(path.name for path in fixed.model.parent.iterdir()) == ["big.onnx", "big.onnx.data"]
    assert onnx.load(fixed.model).graph.initializer[0].raw_data == model.graph.initializer[0].raw_data
