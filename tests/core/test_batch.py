import dataclasses
import json
from pathlib import Path

import pytest

from core.batch.finding import find_models
from core.batch.queue import MOST_MODELS, Queue
from core.engine.portability import reasons_not_to_load, settings_to_rebuild
from core.engine.summary import EngineSummary
from core.engine.toolchain import Gpu
from core.errors import Cancelled, Refused, UsageError
from core.record import EngineRecord
from core.settings import Settings
from core.stored.documents import convert
from tests.every_setting import EVERY_SETTING

ORIN, XAVIER = Gpu("Orin", "8.7", 1, True), Gpu("Xavier", "7.2", 1, True)
RECORD = convert(json.loads(Path(__file__).with_name("record_format_1.json").read_text()), EngineRecord)


def touch(folder, *names, content=b""):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def test_models_are_found_among_stray_files(tmp_path):
    touch(tmp_path, "B.ONNX", "a/é.onnx", "._B.onnx", ".git/x.onnx", "env/site-packages/t.onnx", "B.onnx.data", "in.pb")
    touch(tmp_path, "frozen.pb", "saved/saved_model.pb", "saved/inner.onnx", content=b"\x0a")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    found = find_models([tmp_path], lambda event: None)[tmp_path]
    assert found == [tmp_path / name for name in ("a/é.onnx", "B.ONNX", "frozen.pb", "saved")]
    touch(tmp_path, *(f"{index}.onnx" for index in range(MOST_MODELS)))
    with pytest.raises(UsageError, match=f"more than {MOST_MODELS} models"):
        find_models([tmp_path], lambda event: None)


def test_each_machine_runs_one_job_and_no_two_runs_share_an_output(tmp_path):
    queue = Queue([None, "me@orin"])
    queue.add(tmp_path / name for name in ("a.onnx", "b.onnx"))
    for name in ("a.onnx", "b.onnx"):
        queue.change(tmp_path / name, Settings(output=tmp_path / "same.engine"))
    outputs = []
    while started := list(iter(queue.start_next, None)):
        assert [settings.host for _, settings in started] == [None, "me@orin"]
        for run, settings in started:
            run.activity, run.outcome = "", Refused("No.")
            outputs.append(settings.output)
    assert [path.name for path in outputs] == ["same.engine", "same.me@orin.engine", "b.engine", "b.me@orin.engine"]


def test_a_stopped_queue_goes_on_before_it_retries(tmp_path):
    queue = Queue()
    queue.add(tmp_path / name for name in "abc")
    failed, cancelled, waiting = queue.runs
    failed.outcome, cancelled.outcome = Refused("No."), Cancelled("Cancelled.")
    assert queue.to_resume() == ("Build the rest", [cancelled, waiting])
    cancelled.outcome = waiting.outcome = failed.outcome
    assert queue.to_resume() == ("Retry failed", queue.runs)


@pytest.mark.parametrize(
    ("built_by", "gpu", "here", "reason"),
    [
        ("TensorRT 8.5.2.2", ORIN, "8.5.2.2", ""),
        ("TensorRT 10.3.0.30", None, "10.3.0", ""),
        ("TensorRT 8 or older", None, "8.5.2.2", ""),
        ("TensorRT 8 or older", None, "10.3.0", "only in the version"),
        ("TensorRT 8.5.2.2", ORIN, "8.6.2.3", "only in the version"),
        ("TensorRT 8.5.2.2", XAVIER, "8.5.2.2", "code for Xavier"),
        ("TensorRT-RTX 1.7.1.116", None, "10.3.0", "Neither loads"),
    ],
)
def test_why_an_engine_will_not_load(toolchain, built_by, gpu, here, reason):
    summary = EngineSummary(Path("e"), 1, built_by, gpu and dataclasses.replace(RECORD, gpu=gpu), "")
    reasons = reasons_not_to_load(summary, dataclasses.replace(toolchain, tensorrt=here, is_rtx=False, gpu=ORIN))
    assert [reason in text for text in reasons] == [True] * bool(reason)


def test_rebuilding_runs_nothing_that_a_record_names(toolchain):
    record = dataclasses.replace(RECORD, settings=EVERY_SETTING)
    again = settings_to_rebuild(record, dataclasses.replace(toolchain, dla_cores=0))
    assert (again.python, again.host, again.plugins, again.output, again.dla_core) == (None, None, (), None, None)
    assert (again.shapes, again.camera) == (EVERY_SETTING.shapes, EVERY_SETTING.camera)
