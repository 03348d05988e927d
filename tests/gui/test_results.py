"""Samples, progress, results and profiles. The figures start from a record of a real GPU."""

import dataclasses

import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLabel

from core.board.readings import Energy, Reading
from core.cache import PICTURES, key_of
from core.engine.timings import Histogram, LayerTime
from core.events import Stage, StageStarted
from core.record import Candidate
from core.results import Conversion
from core.samples.pictures import jpeg_of
from core.samples.recipe import Fit
from core.settings import Precision
from core.verify.verdict import Status
from gui.charts import Bar, HistogramChart
from gui.layer_table import NAME, TIME
from gui.profile_view import ProfileView
from gui.progress_view import ProgressView
from gui.result_view import Details
from gui.settings_dialog import SettingsDialog
from gui.widgets import Picture
from tests import models
from tests.core.test_batch import RECORD
from tests.engines import recorded_engine
from tests.window_driver import text_of


@pytest.fixture
def opened(user, tmp_path):
    user.open(models.save(models.convnet(), tmp_path))
    return user


def show(user, tab, **fields):
    user.page.outcome = Conversion(user.page.path, dataclasses.replace(RECORD, **fields))
    user.page.show_outcome()
    details = user.page.panel.widget().findChild(Details)
    details.tabs.setCurrentIndex(list(details.pages).index(tab))
    user.wait_until(details.pages[tab].isVisible)
    details.grab()
    return details.pages[tab]


def selected(user):
    pane = user.page.model_pane
    return [pane.model.item(index).subject.label for index in pane.tree.selectionModel().selectedRows()]


def test_samples_are_previewed_and_follow_the_recipe(opened, tmp_path):
    user, folder = opened, tmp_path / "my photos"
    user.page.change_settings(precision=Precision.INT8)
    user.wait_for_job()
    assert "INT8 needs samples" in user.panel_text()
    folder.mkdir()
    for index in range(4):
        Image.new("RGB", (90, 30), (250, index * 9, 0)).save(folder / f"{index}.png")
    user.drop(folder)
    user.wait_until(lambda: "Samples from 4 pictures" in user.panel_text())
    assert len(user.page.panel.widget().findChildren(Picture)) == 2  # the others calibrate

    user.click(user.button("Change…"))
    dialog = user.dialog(SettingsDialog)
    live = dialog.samples.preview

    def corner():
        return next(filter(Picture.isVisible, live.findChildren(Picture))).pixmap.toImage().pixelColor(8, 0)

    user.wait_until(lambda: live.preview is not None)
    assert corner().red() > 200 and dialog.settings.recipe is None
    dialog.samples.recipe.preset.setCurrentText("Custom")
    assert dialog.settings.recipe == live.preview.recipe
    dialog.samples.recipe.preset.setCurrentText("YOLO")
    user.wait_until(lambda: live.preview.recipe.fit is Fit.LETTERBOX)
    assert corner().red() < 170
    dialog.samples.recipe.axes.setCurrentText("NHWC")
    user.wait_until(lambda: "layout does not fit" in text_of(live))
    dialog.samples.recipe.axes.setCurrentText("NCHW")
    user.wait_until(lambda: live.jobs.is_busy)
    dialog.reject()
    assert not live.jobs.is_busy
    user.click(user.button("Remove"))
    assert user.wait_for_job().samples is None


def test_bf16_is_disabled_where_it_is_lacking(opened, toolchain):
    opened.window.context.toolchain = dataclasses.replace(toolchain, bf16=False)
    box = opened.open_settings().general.precision
    assert [box.itemData(row) for row in range(box.count()) if not box.model().item(row).isEnabled()] == ["bf16"]


def test_a_reused_engine_says_so_and_can_be_rebuilt(opened):
    assert not opened.build().is_reused
    assert opened.build().is_reused and "is reused" in opened.panel_text()
    opened.click(opened.button("Rebuild anyway"))
    opened.page.on_event(Reading(0, 1 << 30, 4 << 30, celsius=41.4))
    assert opened.page.board.isVisible() and opened.page.board.temperature.text == "41 °C"
    assert not opened.wait_for_job().is_reused and not opened.page.settings.rebuild


def test_a_build_that_is_cancelled_at_once_keeps_the_findings(opened):
    opened.page.build()
    opened.page.cancel()
    opened.wait_for_job()
    assert "Cancelled" in opened.panel_text() and "None are needed" in opened.panel_text()


def test_the_worst_sample_and_the_precisions_are_shown(opened):
    PICTURES.write(key := key_of("worst"), jpeg_of(Image.new("RGB", (80, 40))))
    verdict = dataclasses.replace(RECORD.verdict, agreement="It agrees.", worst_sample="<b>cat.png", picture=key)
    page = show(opened, "Accuracy", verdict=verdict)
    assert "It agrees." in text_of(page) and "<b>cat.png" in text_of(page)
    assert page.findChild(Picture).pixmap.width() == 80
    page = show(opened, "Accuracy", verdict=dataclasses.replace(verdict, picture=key_of("gone")))
    assert "<b>cat.png" in text_of(page) and not page.findChild(Picture)

    candidates = (
        Candidate(Precision.FP32, Status.VERIFIED, median_ms=4.0),
        Candidate(Precision.FP16, Status.VERIFIED, median_ms=1.0),
        Candidate(Precision.INT8, Status.NOT_RUN, "It did not build."),
    )
    node = opened.page.outline.graph.nodes[1].label
    page = show(opened, "Precision", precision=Precision.FP16, candidates=candidates, kept_float=(node,))
    assert [bar.share for bar in page.findChildren(Bar)] == [1, 0.25]
    assert "FP16\nkept" in text_of(page) and "It did not build." in text_of(page)
    opened.click(opened.button(node))
    assert selected(opened) == [node]


def test_layers_sort_and_lead_to_their_nodes(opened, qtbot):
    nodes = tuple(node.label for node in opened.page.outline.graph.nodes[:2])
    layers = (LayerTime("b", 1.0), LayerTime("c", 3.0, "DLA", "INT8", nodes), LayerTime("a", 2.0))
    timings = dataclasses.replace(
        RECORD.timings, layers=layers, histogram=Histogram(1, 2, (5, 1)), energy=Energy(10, 0.02), advice=("Do so.",)
    )
    page = show(opened, "Profile", timings=timings)
    assert page.findChild(HistogramChart) and "Do so." in text_of(page) and "20 mJ at 10.0 W" in text_of(page)
    table = page.findChild(ProfileView).layers
    cell = table.model().index
    assert [cell(0, column).data() for column in range(1, 7)] == ["c", "2 nodes ›", "INT8", "DLA", "3.00 ms", "50.0%"]
    qtbot.mouseClick(table.viewport(), Qt.LeftButton, pos=table.visualRect(cell(0, NAME)).center())
    assert set(selected(opened)) == set(nodes)
    for column, names in ((0, "bca"), (NAME, "abc"), (TIME, "bac")):
        table.sortByColumn(column, Qt.AscendingOrder)
        assert "".join(cell(row, NAME).data() for row in range(3)) == names


def test_two_engines_are_compared_by_their_records(user, tmp_path, monkeypatch):
    user.open(recorded_engine(tmp_path, timings=RECORD.timings))
    view = user.page.panel.widget().findChild(ProfileView)
    slower = dataclasses.replace(RECORD.timings, median_ms=3 * RECORD.timings.median_ms)
    for other, said in (
        (recorded_engine(tmp_path, "slow.engine", timings=slower), "3.00× this one's"),
        (recorded_engine(tmp_path, "frugal.engine", power_mode="7W"), "The other was timed on"),
        (recorded_engine(tmp_path, "untimed.engine", timings=None), "was not timed"),
    ):
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_, other=other: (str(other), ""))
        view.compare_button.click()
        user.wait_until(lambda: not view.jobs.is_busy)
        assert said in text_of(view.comparison)


def test_stages_come_round_again_for_each_engine(user, qtbot):
    qtbot.addWidget(view := ProgressView([Stage.PRECISION, Stage.BUILD, Stage.VERIFY]))

    def after(*events):
        for event in events:
            view.start_stage(StageStarted(*event))
        return [step.text() for step in view.findChildren(QLabel) if step.text()[1:2] == " " and not step.isHidden()]

    assert after((Stage.BUILD, "FP16"), (Stage.VERIFY,)) == ["✓ Build", "● Verify"] and view.earlier.isHidden()
    assert after((Stage.PRECISION,)) == ["● Precision", "○ Build", "○ Verify"]
    assert after((Stage.BUILD, "FP32")) == ["✓ Precision", "● Build", "○ Verify"]
    assert view.earlier.text() == "Engine 2. Tried so far: FP16"
