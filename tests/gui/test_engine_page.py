import dataclasses

from PySide6.QtWidgets import QApplication, QFileDialog

from core.engine.header import encode_wrapper
from core.engine.toolchain import Gpu
from core.errors import Failure
from core.pipeline import convert
from core.results import Profile, Survey
from core.settings import Settings
from gui.export_dialog import ExportDialog
from gui.layer_table import NAME, LayerTable
from tests import models
from tests.core.test_batch import RECORD
from tests.window_driver import text_of

OLD_PLAN = b"ptrt" + bytes(60)


def test_an_engine_shows_its_record_and_is_loaded_only_on_request(user, tmp_path, toolchain, no_gpu):
    model = models.save(models.convnet(), tmp_path)
    engine = convert(model, Settings(workspace_mib=300), lambda event: None).engine
    user.open(engine)
    assert all(text in text_of(user.page.facts) for text in ("image", "features", "pooled", toolchain.name))
    assert toolchain.cannot_run in user.panel_text() and not user.page.profile_button.isEnabled()

    context = user.window.context  # the window now believes in a GPU, and the job finds out otherwise
    context.toolchain = dataclasses.replace(toolchain, gpu=Gpu("Orin", "8.7", 1, True), pycuda_problem="")
    context.device_changed.emit()
    assert "Not loaded" in user.panel_text()
    for button in (user.page.profile_button, user.page.verify_button):
        user.click(button)
        assert user.wait_for_job().cause == toolchain.cannot_run

    user.click(user.page.rebuild_button)
    assert isinstance(user.wait_for_job(), Survey)
    user.press("Ctrl+Shift+C")
    assert QApplication.clipboard().text() == f"enginesmith convert {model} --workspace 300 --rebuild"
    user.press("Ctrl+Shift+T")
    assert "--memPoolSize=workspace:300" in QApplication.clipboard().text()


def test_a_foreign_engine_is_explained_exported_and_rebuilt(user, tmp_path, monkeypatch, no_gpu):
    engine = tmp_path / "yolo.engine"
    engine.write_bytes(encode_wrapper({"task": "detect", "names": {"0": "<b>person"}}) + OLD_PLAN)
    user.open(engine)
    assert "<b>person" in text_of(user.page.facts)
    assert "will not load here" in user.panel_text() and "TensorRT 8 or older" in user.panel_text()

    user.press("Ctrl+E")
    dialog = user.dialog(ExportDialog)
    dialog.kind.setCurrentIndex(dialog.kind.findData("plain"))
    user.click(dialog.export_button)
    user.wait_until(lambda: dialog.outcome is not None)
    assert [file.read_bytes() for file in (tmp_path / "yolo-plain").glob("*.engine")] == [OLD_PLAN]
    dialog.reject()

    model = models.save(models.convnet(), tmp_path, "yolo.onnx")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(model), ""))
    user.click(user.button("Rebuild…"))
    assert user.wait_for_job().destination != engine


def test_a_file_that_is_no_engine_is_refused(user, tmp_path):
    (tmp_path / "empty.ENGINE").touch()
    assert isinstance(user.open(tmp_path / "empty.ENGINE"), Failure)
    assert not user.page.export_button.isEnabled()


def test_a_verdict_and_a_profile_from_a_real_gpu_are_shown(user, tmp_path):
    (tmp_path / "net.engine").write_bytes(OLD_PLAN)
    user.open(tmp_path / "net.engine")
    profile = Profile(RECORD.tensorrt, "Orin", "15W", RECORD.ranges, RECORD.timings)
    for outcome, text in ((RECORD.verdict, RECORD.verdict.outputs[0].detail), (profile, "Orin · TensorRT")):
        user.page.outcome = outcome
        user.page.show_outcome()
        assert text in user.panel_text()
    layers = user.page.panel.widget().findChild(LayerTable).model()
    assert RECORD.timings.layers[0].name in [layers.index(row, NAME).data() for row in range(layers.rowCount())]
