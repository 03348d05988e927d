import gc
import os
import signal
import time
from pathlib import Path

import onnx
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QCheckBox, QFileDialog, QLabel, QMessageBox

from core.errors import Cancelled, Failure
from core.events import LogLine, Severity
from core.record import read_record
from core.results import Conversion, Survey
from core.settings import Precision
from gui.findings_view import Card
from tests import models
from tests.conftest import children_of


def job_process(user):
    """The job's process, once it has children of its own."""
    user.wait_until(lambda: any(map(children_of, children_of(os.getpid()))))
    return next(pid for pid in children_of(os.getpid()) if children_of(pid))


def test_one_drop_and_one_click_make_an_engine(user, tmp_path, toolchain):
    assert toolchain.name in user.window.device_picker.machine.text()
    assert isinstance(user.open(models.save(models.convnet(), tmp_path, "Modèle final.ONNX")), Survey)
    assert "guess" in user.panel_text()
    result = user.build()
    assert result.engine == tmp_path / "Modèle final.engine"
    assert read_record(result.engine) == result.record
    assert str(result.engine) in user.panel_text()
    assert ("not run" in user.panel_text()) == bool(toolchain.cannot_run)


def test_the_example_builds(user):
    user.click(user.window.drop_area.example_button)
    user.wait_for_job()
    assert user.build().engine.is_relative_to(os.environ["XDG_DATA_HOME"])


def test_settings_are_checked_while_typing_and_reach_the_engine(user, tmp_path, toolchain):
    user.open(models.save(models.token_model(), tmp_path))
    dialog = user.open_settings()
    ids, mask = dialog.general.shapes.rows.values()
    for text, complaint in (("8x", "not a shape"), ("8x9x9", "2 dimensions"), ("8x9", "min ≤ opt ≤ max")):
        user.type(ids.fields[2], text)
        assert complaint in dialog.problem.text()
        assert not dialog.ok_button.isEnabled()
    user.type(ids.fields[2], "8x300")
    assert mask.fields[2].text() == "8x300"
    assert mask.badge.isVisible() and not ids.badge.isVisible()

    user.type(dialog.general.output, "model.onnx")
    assert "part of the model" in dialog.problem.text()
    user.type(dialog.general.output, "out/fast.engine")
    user.type(dialog.advanced.workspace, "300")
    dialog.general.precision.setCurrentText("FP32")
    assert dialog.advanced.device.isEnabled() == bool(toolchain.dla_cores)
    assert toolchain.cannot_use_dla in "\n".join(label.text() for label in dialog.findChildren(QLabel))
    user.click(dialog.ok_button)
    user.wait_for_job()

    result = user.build()
    assert result.engine == tmp_path / "out" / "fast.engine"
    assert [item.shapes.max for item in result.record.ranges] == [(8, 300)] * 2
    assert (result.record.workspace_bytes, result.record.precision) == (300 << 20, Precision.FP32)


@pytest.mark.parametrize("frozen", [False, True], ids=["busy", "stuck in native code"])
def test_cancel_stops_a_build_within_a_second_and_keeps_the_old_engine(user, tmp_path, frozen):
    path = models.save(models.convnet(), tmp_path)
    user.open(path)
    engine = user.build().engine
    before = engine.read_bytes()
    models.save(models.slow_model(), tmp_path)
    user.click(user.page.build_button)
    job = job_process(user)
    helpers = children_of(job)
    if frozen:
        os.kill(job, signal.SIGSTOP)
    started = time.monotonic()
    user.click(user.page.cancel_button)
    assert isinstance(user.wait_for_job(), Cancelled)
    assert time.monotonic() - started < 1
    assert engine.read_bytes() == before
    assert "Cancelled" in user.panel_text()
    user.wait_until(lambda: not any(is_running(pid) for pid in helpers))


def is_running(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


def test_the_window_outlives_a_killed_job(user, tmp_path):
    user.drop(models.save(models.slow_model(), tmp_path))
    os.kill(job_process(user), signal.SIGKILL)
    assert "memory" in user.wait_for_job().cause
    user.open(models.save(models.convnet(), tmp_path))
    assert isinstance(user.build(), Conversion)


def test_closing_in_mid_build_asks_first(user, tmp_path, monkeypatch):
    user.open(models.save(models.convnet(), tmp_path))
    models.save(models.slow_model(), tmp_path)
    user.click(user.page.build_button)
    for answer in (QMessageBox.No, QMessageBox.Yes):
        monkeypatch.setattr(QMessageBox, "question", lambda *_, answer=answer: answer)
        assert user.window.close() == (answer == QMessageBox.Yes)
    assert not children_of(os.getpid())


def test_a_bad_file_is_explained(user, tmp_path):
    (tmp_path / "page.onnx").write_text("<!DOCTYPE html>")
    assert isinstance(user.open(tmp_path / "page.onnx"), Failure)
    assert "web page" in user.panel_text()
    assert not user.page.build_button.isEnabled()


def test_a_refused_node_is_shown_in_the_tree(user, tmp_path):
    user.open(models.save(models.custom_operator_model(), tmp_path))
    assert "--plugin" in user.panel_text() and not user.page.build_button.isEnabled()
    user.qtbot.mouseClick(user.page.panel.widget().findChild(Card), Qt.LeftButton)
    assert user.page.model_pane.tree.currentIndex().data() == "decoder"
    assert "vendor.Decode" in user.page.model_pane.details.toPlainText()


def test_a_dropped_folder_without_models_becomes_the_samples(user, tmp_path):
    (pictures := tmp_path / "pictures").mkdir()
    (pictures / "cat.jpg").touch()
    user.drop(pictures)
    user.wait_until(lambda: "no models" in user.window.statusBar().currentMessage())
    user.open(models.save(models.convnet(), tmp_path))
    user.drop(pictures)
    user.wait_until(lambda: user.page.settings.samples == pictures)


def test_building_again_leaves_no_widgets_behind(user, tmp_path):
    user.open(models.save(models.convnet(), tmp_path))
    counts = []
    for _ in range(2):
        user.build()
        gc.collect()
        counts.append(len(QApplication.topLevelWidgets()))
    assert counts[1] <= counts[0]


def test_the_tree_groups_by_scope_and_searches(user, tmp_path):
    user.open(models.save(models.convnet(), tmp_path))
    pane = user.page.model_pane
    inputs, outputs, nodes, weights = pane.model.root.children
    assert [item.text for item in (*inputs.children, *outputs.children)] == ["image", "features", "pooled"]
    assert [item.text for item in nodes.children] == ["stem", "/head/Pool"]
    assert "children" not in vars(weights)  # not made until opened
    user.type(pane.search, "RELU")
    user.wait_until(lambda: [item.text for item in pane.model.root.children] == ["/stem/Relu"])


def test_names_are_never_markup(user, tmp_path):
    model = models.convnet()
    model.graph.input[0].name = model.graph.node[0].input[0] = "<h1>big</h1>"
    user.open(models.save(model, tmp_path, "<b>bold.onnx"))
    user.open_settings()
    holding = [label for label in user.window.findChildren(QLabel) if "<" in label.text()]
    assert len(holding) >= 3
    assert all(label.textFormat() == Qt.PlainText for label in holding)


def test_the_log_filters_searches_copies_and_saves(user, tmp_path):
    user.open(models.save(models.convnet(), tmp_path))
    log = user.page.log_pane
    log.clear()
    log.append([LogLine(severity, f"a {severity.name} line") for severity in Severity])
    user.wait_until(lambda: log.model.rowCount() == 3)
    colours = {log.model.index(row).data(Qt.ForegroundRole).name() for row in range(3)}
    assert len(colours) == 3
    log.filter.setCurrentText("Everything")
    user.type(log.search, "verbose")
    user.wait_until(lambda: log.model.rowCount() == 1)
    log.copy()
    assert QApplication.clipboard().text() == "[V] a VERBOSE line\n"
    log.view.selectRow(0)
    log.copy()
    assert QApplication.clipboard().text() == "[V] a VERBOSE line\n"
    log.save(tmp_path / "build.log")
    assert len((tmp_path / "build.log").read_text().splitlines()) == 4


def test_findings_appear_after_the_drop_and_can_be_switched_and_clicked(user, tmp_path):
    user.open(models.save(models.single("Det", ["float[3,2,2]"]), tmp_path))
    (card,) = user.page.panel.widget().findChildren(Card)
    assert "closed form" in user.panel_text()
    user.qtbot.mouseClick(card, Qt.LeftButton)
    assert user.page.model_pane.tree.currentIndex().data() == "Det"

    card.findChild(QCheckBox).click()
    assert user.wait_for_job().diagnosis.blockers
    assert not user.page.build_button.isEnabled()
    user.page.panel.widget().findChild(QCheckBox).click()
    user.wait_for_job()
    assert [finding.code for finding in user.build().record.repairs.findings] == ["OP25"]


def test_a_repaired_model_is_saved_for_another_target(user, tmp_path, monkeypatch):
    user.open(models.save(models.single("Mish", ["float[1,4]"], opset=18), tmp_path))
    user.qtbot.keyClick(user.page.target_box, Qt.Key_Down)
    user.wait_for_job()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "old.onnx"), ""))
    user.click(user.button("Save repaired ONNX…"))
    assert user.wait_for_job().diagnosis.target == "TensorRT 6.0"
    assert onnx.load(tmp_path / "old.onnx").opset_import[0].version == 10
    assert "trtexec" in user.panel_text()
