"""Build settings, checked as they are typed."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QApplication, QComboBox, QDialog, QInputDialog, QMessageBox, QTabWidget, QWidget

from core.command_line import convert_command
from core.destinations import check_engine_destination, default_engine_path
from core.engine.toolchain import Toolchain
from core.engine.trtexec_reader import read_trtexec_line
from core.errors import Failure, as_failure
from core.model.outline import ModelOutline
from core.settings import Settings, check_settings
from core.shapes.ranges import InputRange
from core.stored.presets import DEFAULTS, Preset, delete_preset, read_presets, save_preset
from core.units import count_of
from gui.pages.page import Panel
from gui.settings.fields import Form
from gui.settings.forms import AdvancedForm, CameraForm, GeneralForm, SamplesForm
from gui.widgets import STRETCH, Line, Part, button, column, furnish, grid, label, paragraph, row, stretching

_MOST_FLAGS = 100


class SettingsDialog(QDialog):
    """`settings` is always the last that were valid. Those that no tab shows stay as they were given."""

    def __init__(
        self,
        parent: QWidget,
        outline: ModelOutline,
        planned: Sequence[InputRange],
        settings: Settings,
        toolchain: Toolchain | None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Build settings for {outline.path.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.settings = self._base = settings
        self._outline, self._model, self._toolchain = outline, outline.path, toolchain
        self.general, self.samples = GeneralForm(outline, planned, toolchain), SamplesForm(self._model)
        self.camera, self.advanced = CameraForm(), AdvancedForm(self._model, toolchain)
        self._forms: dict[str, Form] = {
            "General": self.general,
            "Samples": self.samples,
            "Camera": self.camera,
            "Advanced": self.advanced,
        }
        self.tabs = QTabWidget()
        self.tabs.setProperty("role", "card")
        for title, tab in self._forms.items():
            self.tabs.addTab(tab, title)
            tab.changed.connect(self._validate)
        self._presets: list[Preset] = []
        self.preset = QComboBox()
        self.preset.setAccessibleName("Preset")
        self.preset.setPlaceholderText("Custom")
        self.preset.setFixedWidth(190)
        self.preset.activated.connect(lambda index: self.fill(self._presets[index].applied_to(self._base)))
        self.save_button = button("Save as…", self._ask_to_save_preset, "small")
        self.delete_button = button("Delete", self._delete_preset, "small")
        self.paste_button = button("Paste trtexec line", self.paste_trtexec, "small")
        self.copy_button = button("Copy as command", self._copy_command, "small")
        self.report = Panel()
        self.problem = paragraph(role="bad")
        self.ok_button = button("OK", self.accept, "primary")
        self.ok_button.setDefault(True)
        self._lay_out()
        self._list_presets()
        self.fill(settings)

    def fill(self, settings: Settings) -> None:
        self._base = settings
        for tab in self._forms.values():
            with QSignalBlocker(tab):
                tab.fill(settings)
        self._validate()

    def paste_trtexec(self) -> None:
        inputs = [spec.name for spec in self._outline.graph.inputs]
        try:
            line = read_trtexec_line(QApplication.clipboard().text(), self._base, self._model, inputs)
        except Failure as failure:
            self._tell(paragraph(f"Nothing was pasted. {failure}", "warning"))
            return
        self.fill(line.settings)
        rows = [[Line(flag[:70]), Line(f"not used: {why}", "warning")] for flag, why in line.unused[:_MOST_FLAGS]]
        counts = f"Used {len(line.used)} of {count_of(len(line.used) + len(rows), 'flag')}: {' '.join(line.used)}"
        self._tell(Line(counts.rstrip(": "), "strong"), *[grid(rows)] * bool(rows))

    def _lay_out(self) -> None:
        presets = (label("Preset"), self.preset, self.save_button, self.delete_button)
        self.problem.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        buttons = stretching(self.problem, button("Cancel", self.reject), self.ok_button)
        top = row(*presets, STRETCH, self.paste_button, self.copy_button)
        furnish(self, layout := column(top, self.report, self.tabs, buttons, spacing=12), margin=18)
        layout.setStretch(2, 1)
        self.report.setProperty("role", "tile")
        self.report.hide()
        self.resize(840, 540)

    def _tell(self, *parts: Part) -> None:
        self.report.present(column(*parts, spacing=4))
        self.report.setFixedHeight(min(self.report.widget().sizeHint().height(), 130))
        self.report.show()

    def _validate(self) -> None:
        problems: list[Exception] = []
        values: dict[str, Any] = {}
        for index, (title, tab) in enumerate(self._forms.items()):
            try:
                values |= tab.read()
            except (Failure, OSError) as error:
                problems.append(error)
                title = f"{title} ⚠"
            self.tabs.setTabText(index, title)
        self._base = settings = dataclasses.replace(self._base, **values)
        try:
            check_settings(settings, self._toolchain)
            check_engine_destination(
                settings.output or default_engine_path(self._model, host=settings.host), [self._model]
            )
        except (Failure, OSError) as error:
            problems.append(error)
        self.problem.setText(str(as_failure(problems[0])) if problems else "")
        if not problems:
            self.settings = settings
            self.samples.preview.follow(settings)
        for widget in (self.ok_button, self.save_button, self.copy_button):
            widget.setEnabled(not problems)
        self._name_preset()

    def _name_preset(self) -> None:
        matching = [index for index, item in enumerate(self._presets) if item.applied_to(self._base) == self._base]
        if self.preset.currentIndex() not in matching:
            self.preset.setCurrentIndex(next(iter(matching), -1))
        self.delete_button.setEnabled(self.preset.currentIndex() > 0)

    def _list_presets(self, chosen: Preset | None = None) -> None:
        stored, problems = read_presets()
        self._presets = [DEFAULTS, *stored]
        self.preset.clear()
        self.preset.addItems([preset.name for preset in self._presets])
        self.preset.setCurrentIndex(self._presets.index(chosen) if chosen in self._presets else -1)
        self._name_preset()
        if problems:
            self._tell(paragraph(problems[0], "warning"))

    def _ask_to_save_preset(self) -> None:
        question = "Name of the preset. It keeps everything but the shapes and the engine's path."
        name, agreed = QInputDialog.getText(self, "Save preset", question)
        if agreed and any(preset.name == " ".join(name.split()) for preset in self._presets[1:]):
            answer = QMessageBox.question(self, "Save preset", "There is a preset of that name. Replace it?")
            agreed = answer == QMessageBox.StandardButton.Yes
        try:
            if agreed:
                self._list_presets(save_preset(name, self.settings))
        except Failure as failure:
            self._tell(paragraph(str(failure), "warning"))

    def _delete_preset(self) -> None:
        """Its values stay in the dialog, so a slip is undone by saving them again."""
        try:
            delete_preset(self.preset.currentText())
        except OSError as error:
            self._tell(paragraph(str(as_failure(error)), "warning"))
        self._list_presets()

    def _copy_command(self) -> None:
        QApplication.clipboard().setText(command := convert_command(self._model, self.settings))
        self._tell(Line(f"Copied: {command}"))
