import dataclasses

import pytest
from PySide6.QtWidgets import QApplication, QInputDialog, QWidget

from core.camera.options import Camera
from core.model.describe import describe_model
from core.samples.recipe import PRESETS, parse_recipe
from core.settings import Precision, Settings
from core.shapes.ranges import Range, ShapeRequest
from gui.settings_dialog import SettingsDialog
from gui.theme import apply_theme
from tests import models
from tests.every_setting import EVERY_SETTING
from tests.window_driver import text_of

SHAPES = (ShapeRequest("image", Range((1, 3, 16, 16), (2, 3, 16, 16), (8, 3, 16, 16))),)


@pytest.fixture
def open_dialog(qtbot, tmp_path):
    apply_theme(False)
    qtbot.addWidget(parent := QWidget())
    outline = describe_model(models.convnet(), (models.save(models.convnet(), tmp_path),))

    def make(settings):
        dialog = SettingsDialog(parent, outline, (), settings, None)
        dialog.show()
        return dialog

    return make


def test_every_setting_comes_back_unchanged(open_dialog, tmp_path):
    paths = {"plugins": (tmp_path / "model.onnx",), "samples": tmp_path, "output": tmp_path / "é.plan"}
    given = dataclasses.replace(EVERY_SETTING, shapes=SHAPES, **paths)
    dialog = open_dialog(given)
    dialog.general.quick.click()
    assert dialog.settings == dataclasses.replace(given, quick=False)
    assert not dialog.problem.text()


def test_the_recipe_and_camera_are_checked_while_typing(open_dialog, qtbot):
    dialog = open_dialog(Settings())
    editor = dialog.samples.recipe
    with qtbot.waitSignal(editor.changed):
        editor.preset.setCurrentText("YOLO")
    assert dialog.settings.recipe == PRESETS["yolo"]
    editor.std.setText("1, 0, 1")
    assert "std must be" in dialog.problem.text() and dialog.tabs.tabText(1) == "Samples ⚠"
    editor.std.setText("[0.1, 0.2, 0.3]")
    assert dialog.settings.recipe == parse_recipe("yolo,std=0.1:0.2:0.3")
    assert editor.preset.currentText() == "Custom"
    dialog.camera.is_on.click()
    dialog.camera.frame_size.setText("HD")
    assert "frame size" in dialog.problem.text() and not dialog.ok_button.isEnabled()
    dialog.camera.frame_size.setText("1280 x 720")
    editor.preset.setCurrentIndex(0)
    assert dialog.settings == Settings(camera=Camera((1280, 720)))


def test_a_pasted_trtexec_line_fills_the_dialog_and_lists_the_rest(open_dialog, tmp_path):
    dialog = open_dialog(Settings(skip=("OP01",)))
    QApplication.clipboard().setText(
        "trtexec --onnx=model.onnx --saveEngine=fast.plan --fp16 --minShapes=image:1x3x16x16 "
        "--optShapes=image:2x3x16x16 --maxShapes=image:8x3x16x16" + " --noTF32" * 40
    )
    dialog.paste_button.click()
    assert dialog.settings == Settings(Precision.FP16, SHAPES, skip=("OP01",), output=tmp_path / "fast.plan")
    assert dialog.general.shapes.rows["image"].fields[2].text() == "8x3x16x16"
    assert "--noTF32\nnot used" in text_of(dialog.report)
    assert dialog.minimumSizeHint().height() <= 680


def test_a_preset_is_saved_applied_and_deleted(open_dialog, monkeypatch):
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("Fast", True))
    open_dialog(Settings(Precision.FP16, quick=True)).save_button.click()
    dialog = open_dialog(Settings(shapes=SHAPES))
    dialog.preset.activated.emit(dialog.preset.findText("Fast"))
    assert dialog.settings == Settings(Precision.FP16, SHAPES, quick=True)
    dialog.delete_button.click()
    assert open_dialog(Settings()).preset.findText("Fast") == -1
