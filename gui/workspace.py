"""The page for one model: its tree, its log, and the panel that follows its jobs."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog

from core.batch.jobs import BuildJob
from core.command_line import convert_command, trtexec_commands
from core.errors import Failure, MissingRequirement
from core.events import Diagnosed, Event, Outlined, ShapesChosen, Stage
from core.job import Job
from core.model.outline import ModelOutline, TensorTypes
from core.repair.comparison import RepairsDrawn
from core.repair.findings import Diagnosis
from core.repair.targets import all_targets, find_target, target_of
from core.results import Conversion, Fix, SamplesPreview, Survey
from core.settings import Precision, Settings
from core.shapes.ranges import InputRange
from core.tensorflow.environment import TensorFlowMissing
from gui import report_views
from gui.context import Context
from gui.device_picker import offer_pycuda
from gui.export_dialog import ExportDialog
from gui.findings_view import findings_section
from gui.model_pane import ModelPane
from gui.pages.job_page import JobPage
from gui.result_view import result_sections
from gui.samples_view import samples_section
from gui.settings_dialog import SettingsDialog
from gui.widgets import STRETCH, Part, button, choice, row

_SURVEY_STAGES = (Stage.LOAD, Stage.SHAPES, Stage.REPAIR)


class Workspace(JobPage):
    path: Path

    def __init__(self, context: Context, path: Path) -> None:
        super().__init__(context, path.name, path)
        self.settings = Settings(host=context.host)
        self.outline: ModelOutline | None = None
        self._ranges: tuple[InputRange, ...] = ()
        self._diagnosis: Diagnosis | None = None
        self._samples: SamplesPreview | None = None
        self._was_build = False

        self.model_pane = ModelPane()
        self.export_button = button("Export…", self.export)
        self.settings_button = button("Settings…", self.edit_settings)
        self.build_button = button("Build engine", self.build, "primary")
        self.build_button.setMinimumWidth(140)
        body = context.splitter("model", Qt.Orientation.Horizontal, {self.model_pane: 390, self.panel_over_log(): 860})
        open_button = button("Open…", context.files_wanted.emit)
        self.lay_out(
            [open_button, self.export_button, self.settings_button, self.build_button, self.cancel_button], body
        )
        self.update_buttons()
        context.device_changed.connect(self._follow_device)
        context.settings_changed.connect(self._adopt)
        self.job_ended.connect(self._after_job)
        self.log_pane.node_clicked.connect(self.model_pane.reveal)
        self.log_pane.settings_changed.connect(self.apply_settings)
        self.log_pane.settings_requested.connect(self.edit_settings)
        self.model_pane.log_requested.connect(self.log_pane.show_node)
        self.model_pane.cut_requested.connect(self._cut)

    @property
    def is_building(self) -> bool:  # type: ignore[override]
        return self._was_build and self.is_busy

    @property
    def engine(self) -> Path | None:
        return self.outcome.engine if isinstance(self.outcome, Conversion) else None

    def load(self) -> None:
        if not self.is_busy:
            self.survey()

    def survey(self) -> None:
        self._start(Job("core.survey:survey_model", self.path, self.settings), _SURVEY_STAGES)

    def build(self, afresh: bool = False) -> None:
        if self.build_button.isEnabled():
            self.log_pane.clear()
            settings = dataclasses.replace(self.settings, rebuild=True) if afresh else self.settings
            self._start(BuildJob(self.path, settings), tuple(Stage))

    def save_repaired(self, destination: Path) -> None:
        settings = dataclasses.replace(self.settings, precision=Precision.AUTO)
        self._start(Job("core.survey:fix_model", self.path, destination, settings), (*_SURVEY_STAGES, Stage.SAVE))

    def ask_to_save_repaired(self) -> None:
        if self.outline and not self.is_busy:
            start = str(self.path.with_name(f"{self.path.stem}.repaired.onnx"))
            if name := QFileDialog.getSaveFileName(self, "Save repaired ONNX", start, "Models (*.onnx)")[0]:
                self.save_repaired(Path(name))

    def export(self) -> None:
        if self.engine:
            ExportDialog(self, self.engine).open()
        else:
            self.context.announced.emit("Build the engine first.")

    def edit_settings(self) -> SettingsDialog | None:
        if not self.outline or self.is_busy:
            return None
        dialog = SettingsDialog(self, self.outline, self._ranges, self.settings, self.context.toolchain)
        dialog.accepted.connect(lambda: self.apply_settings(dialog.settings))
        dialog.open()
        return dialog

    def paste_trtexec(self) -> None:
        if dialog := self.edit_settings():
            dialog.paste_trtexec()

    def copy_command(self) -> None:
        QApplication.clipboard().setText(convert_command(self.path, self.settings))
        self.context.announced.emit("Copied the command.")

    def copy_trtexec(self) -> None:
        settings, toolchain = self.settings, self.context.toolchain
        target = find_target(settings.target) if settings.target else target_of(toolchain) if toolchain else None
        if not (self.outline and self._diagnosis and target):
            self.context.announced.emit(
                "trtexec's flags depend on the model and the TensorRT, and one is not known yet."
            )
            return
        if isinstance(self.outcome, Conversion) and self.engine:
            settings = dataclasses.replace(settings, precision=self.outcome.record.precision)
        inputs = self.outline.graph.inputs
        text, caveat = trtexec_commands(self.path, settings, inputs, self._ranges, self._diagnosis, target)
        QApplication.clipboard().setText(text)
        self.context.announced.emit(f"Copied. {caveat}")

    def change_settings(self, **changes: object) -> None:
        self.apply_settings(dataclasses.replace(self.settings, **changes))  # type: ignore[arg-type]

    def apply_settings(self, settings: Settings) -> None:
        self.context.settings_changed.emit(self.path, settings)

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        match event:
            case ShapesChosen(ranges):
                self._ranges = ranges
            case Diagnosed(diagnosis):
                self._diagnosis = diagnosis
            case Outlined(outline) if outline != self.outline:
                self.outline = outline
                self.subtitle.setText(outline.summary)
                self.model_pane.show_outline(outline)
                self.log_pane.link_to(outline)
            case TensorTypes() | RepairsDrawn():
                self.model_pane.learn(event)

    def show_outcome(self) -> None:
        outcome = self.outcome
        self.model_pane.setHidden(not self.outline and isinstance(outcome, Failure))
        if not self._was_build and not isinstance(outcome, Fix):
            self._samples = outcome.samples if isinstance(outcome, Survey) else None
        if outcome is None:  # TensorFlow has been installed
            self.survey()
        elif isinstance(outcome, Survey):
            cannot_run = self.context.toolchain.cannot_run if self.context.toolchain else ""
            offer = self.context.lacks_pycuda
            remedy = [button("Build PyCUDA…", lambda: offer_pycuda(self, self.context), "small")] if offer else []
            self.panel.present(report_views.ready_banner(self.settings, outcome, cannot_run, *remedy), *self._plan())
        elif isinstance(outcome, Fix):
            self.panel.present(report_views.fix_banner(outcome), *self._plan())
        elif isinstance(outcome, Conversion):
            sections = result_sections(outcome, self.model_pane.reveal, lambda: self.build(afresh=True))
            self.panel.present(*sections, *([] if outcome.engine else self._repairs()))
        elif isinstance(outcome, TensorFlowMissing):
            install = Job("core.tensorflow.environment:install")
            self.panel.present(report_views.install_banner(outcome, lambda: self._start(install, (Stage.LOAD,))))
        else:
            is_plain = self.settings == Settings(host=self.context.host)
            is_the_file = not self.outline and is_plain and not isinstance(outcome, MissingRequirement)
            heading = "This file cannot be used" if is_the_file else "That did not work"
            if not self.outline and not is_plain:  # the dialog needs the model's inputs, so it cannot help
                plan: list[Part] = [row(button("Use the default settings", self._reset_settings), STRETCH)]
            else:
                plan = self._plan()
            reveal = self.model_pane.reveal if self.outline else None
            failure = report_views.failure_banner(
                outcome, "No engine was built" if self._was_build else heading, reveal
            )
            self.panel.present(failure, *plan)

    def update_buttons(self) -> None:
        super().update_buttons()
        is_ready = self.outline is not None and not self.is_busy
        self.export_button.setVisible(self.engine is not None)
        self.settings_button.setEnabled(is_ready)
        self.build_button.setEnabled(is_ready and not (self._diagnosis and self._diagnosis.blockers))
        self.build_button.setText("Build again" if isinstance(self.outcome, Conversion) else "Build engine")
        self.build_button.setVisible(not self.is_busy)
        if is_ready and self.isVisible():
            self.build_button.setFocus()

    def _start(self, job: Job, stages: Sequence[Stage]) -> None:
        self.model_pane.show()
        self._was_build = isinstance(job, BuildJob)
        if not self._was_build:  # a build that is cancelled early leaves the findings as they were
            self._diagnosis = None
        self.log_pane.offer_steps(self.settings)
        self.model_pane.cut_bar.show_cut(self.settings.cut_inputs, self.settings.cut_outputs)
        self.start(job, stages, *report_views.shapes_section(self._ranges if self._was_build else (), None))

    def _adopt(self, model: Path, settings: Settings) -> None:
        """A build that is running goes on with those that it started with."""
        settings = dataclasses.replace(settings, host=self.context.host)
        if model == self.path and settings != self.settings:
            self.settings, self._samples = settings, None
            if not self.is_building:
                self.survey()

    def _after_job(self) -> None:
        if self._was_build:
            self.context.history_changed.emit()
            QApplication.alert(self.window())

    def _follow_device(self) -> None:
        if self.settings.host == self.context.host:
            if isinstance(self.outcome, Survey):
                self.show_outcome()
        elif isinstance(self.outcome, Conversion):  # a result stays until the next build
            self.settings = dataclasses.replace(self.settings, host=self.context.host)
        else:
            self._adopt(self.path, self.settings)

    def _plan(self) -> list[Part]:
        parts = report_views.shapes_section(self._ranges, self._edit_shapes)
        if self.outline and (self.settings.samples or not (self._diagnosis and self._diagnosis.blockers)):
            parts.append(samples_section(self.settings, self._samples, self._edit_samples, self._remove_samples))
        return [*parts, *self._repairs()]

    def _edit_samples(self) -> None:
        if dialog := self.edit_settings():
            dialog.tabs.setCurrentWidget(dialog.samples)

    def _remove_samples(self) -> None:
        self.change_settings(samples=None)

    def _reset_settings(self) -> None:
        self.apply_settings(Settings())

    def _edit_shapes(self) -> None:
        self.edit_settings()

    def _repairs(self) -> list[Part]:
        if not self.outline:
            return []
        known = {target.full_name: key for key, target in all_targets().items()}
        self.target_box = box = choice({"The TensorRT in use": None, **known}, self.settings.target)
        box.activated.connect(lambda: self.change_settings(target=box.currentData()))
        tools = [box, STRETCH, button("Save repaired ONNX…", self.ask_to_save_repaired, "small")]
        return [
            findings_section(
                self._diagnosis, self.model_pane.reveal, self._switch_repair, tools, self.model_pane.compare
            )
        ]

    def _cut(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
        shapes = self.settings.shapes if inputs == self.settings.cut_inputs else ()
        self.change_settings(cut_inputs=inputs, cut_outputs=outputs, shapes=shapes)

    def _switch_repair(self, code: str, is_on: bool) -> None:
        skip = set(self.settings.skip) - {code} if is_on else {*self.settings.skip, code}
        self.change_settings(skip=tuple(sorted(skip)))
