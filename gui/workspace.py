"""The page for one model: its tree, its log, and the panel that follows its jobs."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFileDialog, QScrollArea, QSplitter, QWidget

from core.engine.toolchain import Toolchain
from core.errors import Cancelled, Failure
from core.events import Diagnosed, Event, LogLine, Note, Outlined, Progress, Severity, ShapesChosen, Stage, StageStarted
from core.job import Job
from core.model.outline import ModelOutline
from core.repair.findings import Diagnosis
from core.repair.targets import all_targets
from core.results import Conversion, Fix, Survey
from core.settings import Precision, Settings
from core.shapes.ranges import InputRange
from core.tensorflow.environment import TensorFlowMissing
from gui import report_views
from gui.findings_view import findings_section
from gui.log_pane import LogPane
from gui.model_pane import ModelPane
from gui.progress_view import ProgressView
from gui.settings_dialog import SettingsDialog
from gui.widgets import STRETCH, Line, Part, button, choice, column, frame, furnish, row
from gui.worker import Worker

_SURVEY_STAGES = (Stage.LOAD, Stage.SHAPES, Stage.REPAIR)


class Workspace(QWidget):
    job_ended = Signal(object)

    def __init__(self, path: Path, toolchain: Toolchain | None, open_another: Callable[[], None]) -> None:
        super().__init__()
        self.path = path
        self.settings = Settings()
        self.outline: ModelOutline | None = None
        self.outcome: Survey | Fix | Conversion | Failure | None = None
        self.is_building = False
        self.progress: ProgressView | None = None
        self._toolchain = toolchain
        self._ranges: tuple[InputRange, ...] = ()
        self._diagnosis: Diagnosis | None = None
        self._worker: Worker | None = None

        self.model_pane, self.log_pane = ModelPane(), LogPane()
        self._summary = Line(role="muted")
        self.panel = QScrollArea()
        self.panel.setWidgetResizable(True)
        self.panel.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.settings_button = button("Settings…", self.edit_settings)
        self.build_button = button("Build engine", self.build, "primary")
        self.cancel_button = button("Cancel", self.cancel)
        self._lay_out(button("Open…", open_another))
        self._update_buttons()

    @property
    def is_busy(self) -> bool:
        return self._worker is not None

    def set_toolchain(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        if isinstance(self.outcome, Survey):
            self._show_outcome()

    def survey(self) -> None:
        self._start(Job("core.survey:survey_model", self.path, self.settings), _SURVEY_STAGES)

    def build(self) -> None:
        if self.build_button.isEnabled():
            self.log_pane.clear()
            self._start(Job("core.pipeline:convert", self.path, self.settings), tuple(Stage), is_building=True)

    def save_repaired(self, destination: Path) -> None:
        settings = dataclasses.replace(self.settings, precision=Precision.AUTO)
        self._start(Job("core.survey:fix_model", self.path, destination, settings), (*_SURVEY_STAGES, Stage.SAVE))

    def ask_to_save_repaired(self) -> None:
        if self.outline and not self.is_busy:
            start = str(self.path.with_name(f"{self.path.stem}.repaired.onnx"))
            if name := QFileDialog.getSaveFileName(self, "Save repaired ONNX", start, "Models (*.onnx)")[0]:
                self.save_repaired(Path(name))

    def cancel(self) -> None:
        if self._worker:
            self.cancel_button.setEnabled(False)
            self._worker.cancel()

    def stop(self) -> None:
        """Ends any job without showing its outcome."""
        if self._worker:
            self._worker.abandon()
            self._worker, self.is_building = None, False

    def edit_settings(self) -> None:
        if self.outline and not self.is_busy:
            dialog = SettingsDialog(self, self.outline, self._ranges, self.settings, self._toolchain)
            dialog.accepted.connect(lambda: self.apply_settings(dialog.settings))
            dialog.finished.connect(dialog.deleteLater)
            dialog.open()

    def apply_settings(self, settings: Settings) -> None:
        if settings != self.settings:
            self.settings = settings
            self.survey()

    def _lay_out(self, open_button: QWidget) -> None:
        title = column(Line(self.path.name, "heading"), self._summary, spacing=0)
        header = row(title, open_button, self.settings_button, self.build_button, self.cancel_button)
        header.setStretch(0, 1)
        for widget in (self.build_button, self.cancel_button):
            widget.setMinimumWidth(140)
        right = _splitter(Qt.Orientation.Vertical, frame(column(self.panel), "card", 2), self.log_pane, [450, 135])
        body = _splitter(Qt.Orientation.Horizontal, self.model_pane, right, [390, 860])
        furnish(self, layout := column(header, body, spacing=10), margin=0)
        layout.setStretch(1, 1)

    def _start(self, job: Job, stages: Sequence[Stage], is_building: bool = False) -> None:
        self.stop()
        self.outcome, self._diagnosis, self.is_building = None, None, is_building
        self.progress = ProgressView(stages)
        self._show(self.progress, *report_views.shapes_section(self._ranges if is_building else (), None))
        self._worker = worker = Worker(job, self)
        worker.logged.connect(self.log_pane.append)
        worker.reported.connect(self._on_event)
        worker.ended.connect(self._on_end)
        worker.begin()
        self._update_buttons()

    def _on_event(self, event: Event) -> None:
        match event:
            case StageStarted() if self.progress:
                self.progress.start_stage(event)
                self._log(Severity.INFO, f"{event}…")
            case Progress() if self.progress:
                self.progress.advance(event)
            case Note(text, important):
                self._log(Severity.WARNING if important else Severity.INFO, text)
            case ShapesChosen(ranges):
                self._ranges = ranges
            case Diagnosed(diagnosis):
                self._diagnosis = diagnosis
            case Outlined(outline) if outline != self.outline:
                self.outline = outline
                self._summary.setText(outline.summary)
                self.model_pane.show_outline(outline)

    def _on_end(self, outcome: Any) -> None:
        self._worker, self.outcome = None, outcome
        if outcome is None:  # TensorFlow has been installed
            self.survey()
            return
        if isinstance(outcome, Failure):
            self._log(Severity.INFO if isinstance(outcome, Cancelled) else Severity.ERROR, str(outcome))
        self._show_outcome()
        self.progress, self.is_building = None, False
        self._update_buttons()
        self.job_ended.emit(outcome)

    def _show_outcome(self) -> None:
        outcome = self.outcome
        plan = [*report_views.shapes_section(self._ranges, self.edit_settings), *self._repairs()]
        if isinstance(outcome, Survey):
            cannot_run = self._toolchain.cannot_run if self._toolchain else ""
            self._show(report_views.ready_banner(self.settings, outcome, cannot_run), *plan)
        elif isinstance(outcome, Fix):
            self._show(report_views.fix_banner(outcome), *plan)
        elif isinstance(outcome, Conversion):
            is_wrong = outcome.engine is None
            self._show(*report_views.result_sections(outcome), *self._repairs() * is_wrong)
        elif isinstance(outcome, TensorFlowMissing):
            install = Job("core.tensorflow.environment:install")
            self._show(report_views.install_banner(outcome, lambda: self._start(install, (Stage.LOAD,))))
        elif outcome:
            heading = (
                "No engine was built"
                if self.is_building
                else "That did not work"
                if self.outline
                else "This file cannot be used"
            )
            self._show(
                report_views.failure_banner(outcome, heading, self.model_pane.reveal if self.outline else None), *plan
            )

    def _repairs(self) -> list[Part]:
        if not self.outline:
            return []
        known = {target.full_name: key for key, target in all_targets().items()}
        self.target_box = box = choice({"The TensorRT in use": None, **known}, self.settings.target)
        box.activated.connect(lambda: self.apply_settings(dataclasses.replace(self.settings, target=box.currentData())))
        tools = [box, STRETCH, button("Save repaired ONNX…", self.ask_to_save_repaired, "small")]
        return [findings_section(self._diagnosis, self.model_pane.reveal, self._switch_repair, tools)]

    def _switch_repair(self, code: str, is_on: bool) -> None:
        skip = set(self.settings.skip) - {code} if is_on else {*self.settings.skip, code}
        self.apply_settings(dataclasses.replace(self.settings, skip=tuple(sorted(skip))))

    def _show(self, *parts: Part) -> None:
        if old := self.panel.takeWidget():
            old.setParent(self)  # its own button may be what asked for this change
            old.hide()
            old.deleteLater()
        self.panel.setWidget(frame(column(*parts, STRETCH, spacing=12)))

    def _log(self, severity: Severity, text: str) -> None:
        self.log_pane.append([LogLine(severity, text)])

    def _update_buttons(self) -> None:
        is_ready = self.outline is not None and not self.is_busy
        self.settings_button.setEnabled(is_ready)
        self.build_button.setEnabled(is_ready and not (self._diagnosis and self._diagnosis.blockers))
        self.build_button.setText("Build again" if isinstance(self.outcome, Conversion) else "Build engine")
        self.build_button.setVisible(not self.is_busy)
        self.cancel_button.setVisible(self.is_busy)
        self.cancel_button.setEnabled(self.is_busy)
        if is_ready:
            self.build_button.setFocus()


def _splitter(orientation: Qt.Orientation, first: QWidget, second: QWidget, sizes: list[int]) -> QSplitter:
    splitter = QSplitter(orientation)
    splitter.addWidget(first)
    splitter.addWidget(second)
    splitter.setHandleWidth(8)
    splitter.setSizes(sizes)
    return splitter
