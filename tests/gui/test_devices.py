"""The window with real SSH servers on loopback."""

import dataclasses

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QMessageBox

from core.record import read_record
from gui.device_picker import ANOTHER
from tests import models
from tests.remote.test_remote import add, lab  # noqa: F401
from tests.window_driver import Driver


def test_the_picker_builds_on_a_board_and_keeps_this_machines_engine(add, qtbot, tmp_path):  # noqa: F811
    add("orin")
    user = Driver(qtbot)
    user.open(models.save(models.convnet(), tmp_path))
    local = user.build().engine
    qtbot.keyClick(user.window.device_picker.box, Qt.Key_Down)
    user.wait_until(lambda: user.window.context.toolchain is not None)
    assert user.window.context.toolchain.host == "orin"
    remote = user.build().engine
    assert [read_record(engine).settings.host for engine in (local, remote)] == [None, "orin"]


def test_boards_work_in_parallel_and_end_in_a_table(add, qtbot, tmp_path):  # noqa: F811
    boards = [add(name) for name in ("nano", "orin", "off")]
    boards[2].cable.cut()
    user = Driver(qtbot)
    user.drop(*(models.save(models.convnet(), tmp_path, name) for name in ("a.onnx", "b.onnx")))
    page = user.page
    for device in ("nano", "orin", "off", "This machine"):
        user.choose(page.devices_button.menu(), device)
    seen = []
    page.runner.changed.connect(lambda: seen.append([run.host for run in page.queue.runs if run.activity]))
    runs = user.run_queue()
    assert seen[0] == ["nano", "orin", "off"] and all(len(set(hosts)) == len(hosts) for hosts in seen)
    assert [run.brief.state == "Failed" for run in runs] == [False, False, True] * 2
    assert sorted(path.name for path in tmp_path.glob("*.engine")) == [
        f"{model}.{host}.engine" for model in "ab" for host in ("nano", "orin")
    ]
    assert "a.onnx on each device" in user.panel_text() and "nano\norin\noff" in user.panel_text()
    user.wait_until(lambda: all(board.is_tidy() for board in boards))


def test_what_is_not_a_host_is_refused(user, monkeypatch):
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("orin -p 2222", True))
    box = user.window.device_picker.box
    box.setCurrentText(ANOTHER)
    box.activated.emit(box.currentIndex())
    assert "not an SSH host" in user.window.statusBar().currentMessage()
    assert (user.window.context.host, box.currentText()) == (None, "This machine")


def test_pycuda_is_offered_for_a_board_and_built_only_after_a_yes(add, qtbot, tmp_path, monkeypatch):  # noqa: F811
    add("nano")
    user = Driver(qtbot)
    context, asked = user.window.context, []
    context.use_device("nano")
    user.wait_until(lambda: context.toolchain is not None)
    user.open(models.save(models.convnet(), tmp_path))
    context.toolchain = lacking = dataclasses.replace(context.toolchain, pycuda_problem="No module named 'pycuda'")
    context.device_changed.emit()
    answers = iter([QMessageBox.No, QMessageBox.Yes])
    monkeypatch.setattr(QMessageBox, "question", lambda _, __, text: asked.append(text) or next(answers))
    user.click(user.window.device_picker.pycuda_button)
    assert context.toolchain is lacking and "nano needs PyCUDA" in asked[0]
    user.wait_until(user.button("Build PyCUDA…").isVisible)
    user.click(user.button("Build PyCUDA…"))
    assert "Building PyCUDA on nano" in user.window.device_picker.machine.text()
    user.wait_until(lambda: context.toolchain is not None)
    assert context.toolchain.host == "nano" and not user.window.device_picker.pycuda_button.isVisible()
