"""Build settings, checked as they are typed."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QDialog, QFileDialog, QFormLayout, QLineEdit, QScrollArea, QWidget

from core.engine.toolchain import Toolchain
from core.errors import Failure, UsageError
from core.model.outline import ModelOutline
from core.saving import check_engine_destination, default_engine_path, engine_paths
from core.settings import OPTIMIZATION_LEVELS, Precision, Settings, check_settings
from core.shapes.ranges import InputRange
from gui.shape_editor import ShapeEditor
from gui.widgets import STRETCH, Line, button, choice, column, furnish, paragraph, row, section

_PRECISIONS = {
    Precision.AUTO: "FP16 if it gives the right answers, otherwise FP32.",
    Precision.FP32: "Closest to the model, and slowest.",
    Precision.FP16: "Faster. Not saved if it gives wrong answers.",
    Precision.BF16: "FP32's range with fewer digits. Needs TensorRT 10.",
    Precision.INT8: "Usually fastest. Needs a folder of samples.",
    Precision.BEST: "Builds each, and keeps the fastest that is accurate enough.",
}
_LEVEL_HINTS = {0: "fastest build", 3: "TensorRT's default", 5: "longest search"}
_FIELD_WIDTH = 190


class SettingsDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        outline: ModelOutline,
        planned: Sequence[InputRange],
        settings: Settings,
        toolchain: Toolchain | None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Build settings")
        self.settings = settings
        self._model = outline.path
        self._toolchain = toolchain
        self.shapes = ShapeEditor(outline.graph.inputs, planned, settings.shapes)
        self.precision = choice({item.label: item.value for item in Precision}, settings.precision.value)
        self.workspace = _field(str(settings.workspace_mib or ""), "From free memory")
        levels = {f"{n} ({_LEVEL_HINTS[n]})" if n in _LEVEL_HINTS else str(n): n for n in OPTIMIZATION_LEVELS}
        self.level = choice({"Default": None, **levels}, settings.optimization_level)
        cores = {f"DLA core {core}": core for core in range(toolchain.dla_cores if toolchain else 0)}
        self.device = choice({"GPU": None, **cores}, settings.dla_core)
        self.cudnn = QCheckBox("Try cuDNN's kernels")
        self.cudnn.setChecked(settings.cudnn)
        self.plugins = _field(os.pathsep.join(map(str, settings.plugins)), "None")
        self.output = _field(str(settings.output or ""), str(default_engine_path(outline.path.absolute())))
        self.problem = paragraph(role="bad")
        self.ok_button = button("OK", self.accept, "primary")
        self.ok_button.setDefault(True)
        self._precision_hint = Line(role="muted")
        self._lay_out()

        self.shapes.changed.connect(self._validate)
        for box in (self.precision, self.level, self.device):
            box.currentIndexChanged.connect(self._validate)
        for field in (self.workspace, self.plugins, self.output):
            field.textChanged.connect(self._validate)
        self.cudnn.toggled.connect(self._validate)
        self._validate()

    def _lay_out(self) -> None:
        toolchain = self._toolchain
        unknown = "" if toolchain else "No working TensorRT has been found."
        form = QFormLayout()
        form.setHorizontalSpacing(16)
        self.precision.setFixedWidth(_FIELD_WIDTH)
        form.addRow("Precision", row(self.precision, self._precision_hint))
        for title, widget, hint, reason in (
            ("Workspace, MiB", self.workspace, "Scratch memory that one layer may use.", ""),
            (
                "Optimisation level",
                self.level,
                "Higher builds for longer, and may run faster.",
                toolchain.cannot_set_optimization_level if toolchain else unknown,
            ),
            (
                "Run on",
                self.device,
                "Layers that a DLA cannot run fall back to the GPU.",
                toolchain.cannot_use_dla if toolchain else unknown,
            ),
            (
                "Tactics",
                self.cudnn,
                "They take much memory and are seldom faster.",
                toolchain.cannot_use_cudnn if toolchain else unknown,
            ),
        ):
            widget.setFixedWidth(_FIELD_WIDTH)
            widget.setEnabled(not reason)
            form.addRow(title, row(widget, Line(reason or hint, "muted")))
        form.addRow("Plugin libraries", row(self.plugins, button("Add…", self._add_plugins, "small")))
        form.addRow("Save engine as", row(self.output, button("Choose…", self._choose_output, "small")))

        scroller = QScrollArea()
        scroller.setWidget(self.shapes)
        scroller.setWidgetResizable(True)
        scroller.setFixedHeight(min(self.shapes.sizeHint().height() + 4, 220))
        self.problem.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        buttons = row(self.problem, button("Cancel", self.reject), self.ok_button)
        buttons.setStretch(0, 1)
        furnish(
            self,
            column(section("Input shapes", scroller), section("Engine", form), STRETCH, buttons, spacing=16),
            margin=18,
        )
        self.resize(800, self.sizeHint().height())

    def _read(self) -> Settings:
        shapes = self.shapes.requests()
        workspace, output = self.workspace.text().strip(), self.output.text().strip()
        if workspace and not (workspace.isdecimal() and len(workspace) < 12):
            raise UsageError("The workspace must be a whole number of MiB.")
        return dataclasses.replace(
            self.settings,
            precision=Precision(self.precision.currentData()),
            shapes=shapes,
            workspace_mib=int(workspace) if workspace else None,
            optimization_level=self.level.currentData(),
            dla_core=self.device.currentData(),
            cudnn=self.cudnn.isChecked(),
            plugins=tuple(self._beside_model(name) for name in self.plugins.text().split(os.pathsep) if name.strip()),
            output=engine_paths([self._model], str(self._beside_model(output)))[0] if output else None,
        )

    def _beside_model(self, text: str) -> Path:
        """A window has no visible working directory, so relative paths start at the model."""
        return self._model.absolute().parent / os.path.expanduser(text.strip())

    def _validate(self) -> None:
        self._precision_hint.setText(_PRECISIONS[Precision(self.precision.currentData())])
        try:
            settings = self._read()
            check_settings(settings, self._toolchain)
            check_engine_destination(settings.output or default_engine_path(self._model), [self._model])
        except (Failure, OSError) as error:
            self.problem.setText(str(error))
        else:
            self.settings = settings
            self.problem.clear()
        self.ok_button.setEnabled(not self.problem.text())

    def _add_plugins(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Add plugin libraries", "", "Libraries (*.so *.so.*)")
        self.plugins.setText(os.pathsep.join(filter(None, [self.plugins.text().strip(), *names])))

    def _choose_output(self) -> None:
        start = self.output.text() or self.output.placeholderText()
        name, _ = QFileDialog.getSaveFileName(self, "Save engine as", start, "Engines (*.engine *.plan *.trt)")
        if name:
            self.output.setText(name)


def _field(text: str, placeholder: str) -> QLineEdit:
    field = QLineEdit(text)
    field.setPlaceholderText(placeholder)
    return field
