"""The history, presets and layout."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from core.errors import Refused, UsageError
from core.events import LogLine, Severity
from core.folders import ROOT, data_folder
from core.logs.stamps import TimedLine
from core.settings import Precision, Settings
from core.stored import history
from core.stored.layout import Layout, change_layout, read_layout
from core.stored.presets import delete_preset, read_presets, save_preset
from tests.every_setting import EVERY_SETTING

DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "another kind": lambda data: b'{"format": 1, "content": [1]}',
    "nested": lambda data: b"[" * 100_000,
}
damaged = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


def add(name="net.onnx", log=()):
    return history.add_entry(Path(name), EVERY_SETTING, Refused("No.", "Try again.", ["line"], ["node"]), log)


def entries():
    return history.read_entries(None)[0]


def replay(entry):
    log = []
    return history.replay(entry.key, log.append), log


def spoil(pattern, damage):
    path = next(data_folder().glob(pattern))
    path.write_bytes(damage(path.read_bytes()))


def test_files_of_format_1_still_open():
    shutil.copytree(Path(__file__).with_name("stored_format_1"), data_folder())
    built, failed = entries()
    past, log = replay(built)
    assert past.outcome.record.timings.median_ms > 0 and "no longer there" in past.engine_problem
    assert log == [TimedLine(Severity.WARNING, "two\nlines")]
    assert replay(failed)[0].outcome.nodes == ("decoder",)
    assert [(item.name, item.settings.precision) for item in read_presets()[0]] == [("Everything", Precision.INT8)]
    assert read_layout() == (Layout(dark=True, recent=(Path("/models/net.onnx"),), hosts=("orin",)), "")


def test_an_entry_keeps_its_settings_failure_and_log():
    lines = [TimedLine(Severity(index % 4), f"é\udcff\n{index}", index / 8) for index in range(5000)]
    past, log = replay(add(os.fsdecode(b"\xff.onnx"), lines))
    assert (past.settings, past.outcome.args, log) == (
        EVERY_SETTING,
        ("No.", "Try again.", ("line",), ("node",)),
        lines,
    )
    assert os.fsencode(entries()[0].model) == b"\xff.onnx"


def test_the_history_is_bounded_in_entries_and_bytes(monkeypatch):
    monkeypatch.setattr(history, "MOST_ENTRIES", 3)
    add()
    os.utime(orphan := shutil.copy(__file__, data_folder() / "history" / "left.log.gz"), (0, 0))
    added = [add() for _ in range(5)]
    assert entries() == added[:1:-1]
    assert len(list(orphan.parent.iterdir())) == 9
    monkeypatch.setattr(history, "MOST_BYTES", 1)
    newest = add()
    assert entries() == [newest]


@damaged
def test_damage_costs_only_the_part_that_it_hit(damage):
    no_entry, no_result, no_log, whole = (add(log=[LogLine(Severity.INFO, "said")]) for _ in range(4))
    for entry, part in ((no_entry, "entry"), (no_result, "result"), (no_log, "log")):
        spoil(f"history/{entry.key}.{part}.*", damage)
    listed, problems = history.read_entries(None)
    assert listed == [whole, no_log, no_result] and "damaged" in problems[0]
    with pytest.raises(Refused, match="damaged"):
        replay(no_result)
    past, log = replay(no_log)
    assert past.outcome.cause == "No." and "damaged" in log[-1].text
    history.remove_entries()
    assert not list((data_folder() / "history").iterdir())


def test_two_processes_share_the_history():
    script = "import sys; from tests.core.test_stored import add; [add(f'{sys.argv[1]}{n}') for n in range(15)]"
    writers = [subprocess.Popen([sys.executable, "-c", script, name], cwd=ROOT) for name in "ab"]
    while [writer for writer in writers if writer.poll() is None]:
        listed, problems = history.read_entries(None)
        assert not problems and all(replay(entry)[0].settings == EVERY_SETTING for entry in listed[:2])
    assert {entry.model.name for entry in entries()} == {f"{name}{n}" for name in "ab" for n in range(15)}


def test_a_preset_leaves_what_belongs_to_the_model():
    save_preset(" ../Orin   <b>", EVERY_SETTING)
    (preset,), _ = read_presets()
    applied = preset.applied_to(Settings(output=Path("/mine.engine")))
    assert (preset.name, applied.camera, applied.recipe) == ("../Orin <b>", EVERY_SETTING.camera, EVERY_SETTING.recipe)
    assert (applied.shapes, applied.output, applied.host) == ((), Path("/mine.engine"), None)
    delete_preset(preset.name)
    assert read_presets() == ([], [])
    with pytest.raises(UsageError):
        save_preset(" ", Settings())


@damaged
def test_a_damaged_preset_or_layout_is_reported_and_can_be_replaced(damage):
    save_preset("lost", Settings())
    change_layout(lambda layout: layout.add_recent(Path("/a")))
    spoil("presets/*.json", damage)
    spoil("layout.json", damage)
    kept = save_preset("kept", Settings())
    presets, (problem,) = read_presets()
    assert presets == [kept] and "damaged" in problem
    assert read_layout()[0] == Layout() and "damaged" in read_layout()[1]
    change_layout(lambda layout: layout.add_recent(Path("/b")))
    assert read_layout() == (Layout(recent=(Path("/b"),)), "")


def test_a_newer_layout_is_left_alone():
    data_folder().mkdir()
    text = json.dumps({"format": 99, "content": dataclasses.asdict(Layout())})
    (data_folder() / "layout.json").write_text(text)
    change_layout(lambda layout: layout.add_recent(Path("/a")))
    assert "newer" in read_layout()[1] and (data_folder() / "layout.json").read_text() == text
