import os
import subprocess
import sys

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMessageBox, QSplitter

from core.batch.turns import local_turn
from core.errors import Cancelled
from core.folders import ROOT, data_folder
from core.record import read_record
from core.settings import Precision, Settings
from core.stored.history import read_entries
from core.stored.presets import save_preset
from gui.settings_dialog import SettingsDialog
from gui.theme import colour
from tests import models
from tests.conftest import children_of
from tests.window_driver import Driver


def history_of(user):
    user.press("Ctrl+H")
    user.wait_until(lambda: not user.page.jobs.is_busy)
    return user.page


def test_a_queue_passes_a_failure_and_the_history_is_whole_after_a_restart(user, qtbot, tmp_path, notifications):
    first = models.save(models.convnet(), tmp_path, "a.onnx")
    models.save(models.custom_operator_model(), tmp_path, "b.onnx")
    models.save(models.convnet(), tmp_path, "c.ONNX")
    (tmp_path / "notes.txt").touch()
    user.drop(tmp_path)
    user.wait_until(lambda: user.page is not None)
    user.click(user.page.settings_button)
    dialog = user.dialog(SettingsDialog)
    user.type(dialog.advanced.workspace, "300")
    user.click(dialog.ok_button)
    runs = user.run_queue()
    assert "Decode" in runs[1].outcome.cause
    assert [read_record(run.outcome.engine).settings.workspace_mib for run in runs[::2]] == [300, None]
    user.wait_until(lambda: "1 failed" in notifications.read_text())
    assert user.window.close()

    script = "from core.stored.history import read_entries; print(*(e.model.name for e in read_entries(None)[0]))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "c.ONNX b.onnx a.onnx\n"
    user = Driver(qtbot)
    for row, run in enumerate(reversed(runs)):
        page = history_of(user)
        page.table.select_row(row)
        user.click(page.open_button)
        past = user.wait_for_job()
        assert str(past.outcome) == str(run.outcome)
        assert (run.outcome.cause if row == 1 else str(run.outcome.engine)) in user.panel_text()
        user.page.log_pane.save(tmp_path / "past.log")
        assert ("Decode" if row == 1 else "Building the engine") in (tmp_path / "past.log").read_text()
    user.click(user.page.reopen_button)
    assert (user.page.path, user.page.settings.workspace_mib) == (first, 300)


def test_two_inputs_with_one_name_stay_apart(user, tmp_path):
    (tmp_path / "old").mkdir()
    paths = [
        models.save(models.convnet(), tmp_path),
        models.save(models.token_model(), tmp_path / "old"),
        models.save(models.convnet("1,3,8,8"), tmp_path, "model.pb"),
    ]
    save_preset("Careful", Settings(Precision.FP32))
    user.drop(*paths)
    table = user.page.table
    assert len({table.topLevelItem(row).text(0) for row in range(3)}) == 3
    table.selectAll()
    user.choose(user.page.preset_button.menu(), "Careful")
    records = [read_record(run.outcome.engine) for run in user.run_queue()]
    assert [(record.model.path, record.settings.precision) for record in records] == [
        (path, Precision.FP32) for path in paths
    ]


def test_a_build_waits_for_the_machine_and_can_be_cancelled_meanwhile(user, tmp_path):
    user.open(models.save(models.convnet(), tmp_path))
    for is_cancelled in (True, False):
        with local_turn(None):  # as another window would
            user.click(user.page.build_button)
            user.wait_until(lambda: "Waiting for another job" in user.panel_text())
            if is_cancelled:
                user.click(user.page.cancel_button)
                assert isinstance(user.wait_for_job(), Cancelled)
            assert not (tmp_path / "model.engine").exists()
    assert user.wait_for_job().engine.exists()


def test_closing_in_mid_queue_leaves_nothing_running_and_records_it(user, tmp_path, monkeypatch, notifications):
    user.drop(*(models.save(models.slow_model(), tmp_path, name) for name in ("a.onnx", "b.onnx")))
    user.press("Ctrl+B")
    user.wait_until(lambda: any(map(children_of, children_of(os.getpid()))))
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.Yes)
    assert user.window.close()
    user.qtbot.wait(100)
    assert not children_of(os.getpid()) and not notifications.read_text()
    assert [(entry.model.name, entry.brief.state) for entry in read_entries(None)[0]] == [("a.onnx", "Cancelled")]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.onnx", "b.onnx"]


def test_a_build_survives_a_history_that_cannot_be_written(user, tmp_path):
    data_folder().mkdir(exist_ok=True)
    (data_folder() / "history").touch()
    user.open(models.save(models.convnet(), tmp_path))
    assert user.build().engine.exists()
    user.page.log_pane.save(tmp_path / "build.log")
    assert "not in the history" in (tmp_path / "build.log").read_text()


def test_two_windows_share_the_history_and_recent_files(user, qtbot, tmp_path):
    other = Driver(qtbot)
    paths = [models.save(models.convnet(), tmp_path, name) for name in ("a.onnx", "b.onnx")]
    for driver, path in zip((user, other), paths, strict=True):
        driver.open(path)
    for driver in (user, other):
        driver.click(driver.page.build_button)
    assert user.wait_for_job().engine and other.wait_for_job().engine
    (data_folder() / "history" / "0.entry.json").write_text("{")
    page = history_of(user)
    assert {entry.model for entry in page.entries} == set(paths) and "damaged" in page.problem.text()
    assert other.window.close() and user.window.close()
    assert Driver(qtbot, waits=False).window.context.layout.recent == tuple(paths[::-1])


def test_the_layout_and_recent_files_are_remembered(user, qtbot, tmp_path):
    path = models.save(models.convnet(), tmp_path, "R&D.onnx")
    user.drop(path)
    user.window.resize(user.window.width(), 650)
    user.window.set_theme(True)
    dark = colour("window")
    handle = user.page.findChild(QSplitter, "log").handle(1)
    qtbot.mousePress(handle, Qt.LeftButton)
    qtbot.mouseMove(handle, handle.rect().center() - QPoint(0, 120))
    qtbot.mouseRelease(handle, Qt.LeftButton)
    height = user.page.log_pane.height()
    assert user.window.close()

    user = Driver(qtbot, waits=False)
    assert (user.window.height(), colour("window")) == (650, dark)
    user.choose(user.window.menus.recent, str(path).replace("&", "&&"))
    assert user.page.path == path
    user.wait_until(lambda: abs(user.page.log_pane.height() - height) < 5)


def test_the_window_opens_with_a_damaged_layout(qtbot):
    data_folder().mkdir()
    (data_folder() / "layout.json").write_text('{"format": 1, "content": {"recent": [7]')
    window = Driver(qtbot, waits=False).window
    assert "damaged" in window.statusBar().currentMessage() and window.width() == 1280
