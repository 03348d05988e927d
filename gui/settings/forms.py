"""The tabs of the settings dialog."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QCheckBox, QFileDialog, QScrollArea, QWidget

from core.camera.options import Camera, parse_camera
from core.command_line import format_budget
from core.destinations import default_engine_path, engine_paths
from core.engine.toolchain import Toolchain
from core.engine.trtexec_reader import beside
from core.errors import UsageError
from core.model.outline import ModelOutline
from core.settings import OPTIMIZATION_LEVELS, Precision, Settings, Task, parse_budget
from core.shapes.ranges import InputRange
from gui.samples_view import TASKS, LivePreview
from gui.settings.fields import Form, PathField, form, hinted, on_any_edit, select, text_field
from gui.settings.recipe_editor import RecipeEditor
from gui.shape_editor import ShapeEditor
from gui.widgets import STRETCH, Line, button, choice, column, furnish, paragraph, row, section

_PRECISIONS = {
    Precision.AUTO: "FP16 if it gives the right answers, otherwise FP32.",
    Precision.FP32: "Closest to the model, and slowest.",
    Precision.FP16: "Faster. Not saved if it gives wrong answers.",
    Precision.BF16: "FP32's range with fewer digits. Needs TensorRT 10.",
    Precision.INT8: "Usually fastest. Needs a folder of samples, on the Samples tab.",
    Precision.BEST: "Keeps the fastest that is accurate enough. INT8 needs samples.",
}
_LEVEL_HINTS = {0: "fastest build", 3: "TensorRT's default", 5: "longest search"}
_MARGIN = 14


class GeneralForm(Form):
    def __init__(self, outline: ModelOutline, planned: Sequence[InputRange], toolchain: Toolchain | None) -> None:
        super().__init__()
        self._model = outline.path
        self.precision = choice({item.label: item.value for item in Precision}, None)
        self._hint = Line(role="muted")
        if toolchain and toolchain.cannot_use_bf16:
            item = cast(QStandardItemModel, self.precision.model()).item(self.precision.findData(Precision.BF16.value))
            item.setEnabled(False)
            item.setText("BF16 (not on this device)")
            item.setToolTip(toolchain.cannot_use_bf16)
        self.quick = QCheckBox("Quick: a shorter build, for a slightly slower engine")
        self.output = text_field()
        rows = {
            "Precision": hinted(self.precision, self._hint),
            "": self.quick,
            "Save engine as": row(self.output, button("Choose…", self._choose_output, "small")),
        }
        self.shapes = ShapeEditor(outline.graph.inputs, planned)
        scroller = QScrollArea()
        scroller.setWidget(self.shapes)
        scroller.setWidgetResizable(True)
        furnish(self, column(form(rows), section("Input shapes", scroller), spacing=18), margin=_MARGIN)
        self.shapes.changed.connect(self.changed)
        for signal in (self.precision.currentIndexChanged, self.quick.toggled, self.output.textChanged):
            signal.connect(self.changed)

    def fill(self, settings: Settings) -> None:
        select(self.precision, settings.precision.value)
        self.quick.setChecked(settings.quick)
        self.output.setText(str(settings.output or ""))
        self.output.setPlaceholderText(str(default_engine_path(self._model.absolute(), host=settings.host)))
        self.shapes.set_requests(settings.shapes)

    def read(self) -> dict[str, Any]:
        precision, output = Precision(self.precision.currentData()), self.output.text().strip()
        self._hint.setText(_PRECISIONS[precision])
        typed = f"{beside(self._model, output)}{'/' * output.endswith('/')}"
        return {
            "precision": precision,
            "quick": self.quick.isChecked(),
            "shapes": self.shapes.requests(),
            "output": engine_paths([self._model], typed)[0] if output else None,
        }

    def _choose_output(self) -> None:
        start = self.output.text() or self.output.placeholderText()
        if name := QFileDialog.getSaveFileName(self, "Save engine as", start, "Engines (*.engine *.plan *.trt)")[0]:
            self.output.setText(name)


class SamplesForm(Form):
    def __init__(self, model: Path) -> None:
        super().__init__()
        self.samples = PathField(model, "folder", "Samples", "A folder of pictures, .npy or .npz files")
        tasks = {TASKS[task]: task.value for task in Task}
        self.task = choice({"Recognise it": None, **tasks}, None)
        self.budget = text_field("The precision's default")
        self.recipe = RecipeEditor()
        self.recipe.setFixedWidth(420)
        self.preview = LivePreview(model)
        rows = {
            "Samples": self.samples,
            "Task": hinted(self.task, "Decides how the engine's answers are compared."),
            "Accuracy budget, %": hinted(self.budget, "The share of answers that may change."),
        }
        pictures = row(section("How pictures become the model's input", self.recipe, STRETCH), self.preview, spacing=18)
        pictures.setStretch(1, 1)
        furnish(self, layout := column(form(rows), pictures, spacing=18), margin=_MARGIN)
        layout.setStretch(1, 1)
        self.preview.proposed.connect(self.recipe.propose)
        self.recipe.changed.connect(self.changed)
        for signal in (self.samples.field.textChanged, self.task.currentIndexChanged, self.budget.textChanged):
            signal.connect(self.changed)

    def fill(self, settings: Settings) -> None:
        self.samples.field.setText(str(settings.samples or ""))
        select(self.task, settings.task and settings.task.value)
        self.budget.setText(format_budget(settings.budget) if settings.budget else "")
        self.recipe.set_recipe(settings.recipe)

    def read(self) -> dict[str, Any]:
        samples, task, budget = self.samples.path, self.task.currentData(), self.budget.text().strip()
        if samples and not samples.exists():
            raise UsageError(f"There is no folder {samples}.")
        return {
            "samples": samples,
            "task": Task(task) if task else None,
            "budget": parse_budget(budget) if budget else None,
            "recipe": self.recipe.recipe(),
        }


class CameraForm(Form):
    def __init__(self) -> None:
        super().__init__()
        self.is_on = QCheckBox("Make the engine camera-ready")
        self.is_on.setProperty("role", "strong")
        meaning = "It takes uint8 frames as a camera gives them, with the Samples tab's recipe inside the engine."
        self.frame_size = text_field("The model's own")
        self.order = choice({"BGR": "bgr", "RGB": "rgb"}, None)
        self.outputs = choice({"Final results": "", "Raw": "raw"}, None)
        self._details = QWidget()
        rows = {
            "Frame size": hinted(self.frame_size, "Width and height, such as 1280x720."),
            "Frame order": hinted(self.order, "OpenCV gives BGR."),
            "Outputs": hinted(self.outputs, "Top classes, a mask or boxes; or the model's own outputs."),
        }
        furnish(self._details, form(rows), margin=0)
        furnish(self, column(self.is_on, paragraph(meaning, "muted"), self._details, STRETCH), margin=_MARGIN)
        on_any_edit(self, self.changed)

    def fill(self, settings: Settings) -> None:
        camera = settings.camera or Camera()
        self.is_on.setChecked(settings.camera is not None)
        self.frame_size.setText("x".join(map(str, camera.size or ())))
        select(self.order, "bgr" if camera.bgr else "rgb")
        select(self.outputs, "raw" * camera.raw)

    def read(self) -> dict[str, Any]:
        self._details.setEnabled(self.is_on.isChecked())
        if not self.is_on.isChecked():
            return {"camera": None}
        size = self.frame_size.text().strip()
        try:
            camera = parse_camera(",".join(filter(None, (size, self.order.currentData(), self.outputs.currentData()))))
        except UsageError as error:
            if error.next_step:
                raise UsageError(f"'{size}' is not a frame size.", "Write it like 1280x720.") from error
            raise
        return {"camera": camera}


class AdvancedForm(Form):
    def __init__(self, model: Path, toolchain: Toolchain | None) -> None:
        super().__init__()
        self._model = model
        self.workspace = text_field("From free memory")
        levels = {f"{n} ({_LEVEL_HINTS[n]})" if n in _LEVEL_HINTS else str(n): n for n in OPTIMIZATION_LEVELS}
        self.level = choice({"Default": None, **levels}, None)
        cores = {f"DLA core {core}": core for core in range(max(toolchain.dla_cores if toolchain else 0, 2))}
        self.device = choice({"GPU": None, **cores}, None)
        self.cudnn = QCheckBox("Try cuDNN's kernels")
        self.rebuild = QCheckBox("Always build afresh")
        self.timing = QCheckBox("Time the engine")
        self.plugins = text_field("None")
        self._lacking = {
            self.level: toolchain.cannot_set_optimization_level if toolchain else "",
            self.device: toolchain.cannot_use_dla if toolchain else "",
            self.cudnn: toolchain.cannot_use_cudnn if toolchain else "",
        }
        hints = {
            "Workspace, MiB": (self.workspace, "Scratch memory that one layer may use."),
            "Optimisation level": (self.level, "Higher builds for longer, and may run faster."),
            "Run on": (self.device, "Layers that a DLA cannot run fall back to the GPU."),
            "Tactics": (self.cudnn, "They take much memory and are seldom faster."),
            "Earlier engines": (self.rebuild, "Even if one could be reused or refitted."),
            "After verifying": (self.timing, "Latency, throughput and the slowest layers."),
        }
        rows = {title: hinted(widget, self._lacking.get(widget) or hint) for title, (widget, hint) in hints.items()}
        rows["Plugin libraries"] = row(self.plugins, button("Add…", self._add_plugins, "small"))
        furnish(self, column(form(rows), STRETCH), margin=_MARGIN)
        on_any_edit(self, self.changed)

    def fill(self, settings: Settings) -> None:
        self.workspace.setText(str(settings.workspace_mib or ""))
        select(self.level, settings.optimization_level)
        select(self.device, settings.dla_core)
        self.cudnn.setChecked(settings.cudnn)
        self.rebuild.setChecked(settings.rebuild)
        self.timing.setChecked(settings.timing)
        self.plugins.setText(os.pathsep.join(map(str, settings.plugins)))
        # What a preset or a pasted line has set must stay within reach, to be switched off.
        in_use = (settings.optimization_level is not None, settings.dla_core is not None, settings.cudnn)
        for (widget, reason), is_set in zip(self._lacking.items(), in_use, strict=True):
            widget.setEnabled(is_set or not reason)

    def read(self) -> dict[str, Any]:
        workspace = self.workspace.text().strip()
        if workspace and not (workspace.isdecimal() and len(workspace) < 15):
            raise UsageError("The workspace must be a whole number of MiB.")
        return {
            "workspace_mib": int(workspace) if workspace else None,
            "optimization_level": self.level.currentData(),
            "dla_core": self.device.currentData(),
            "cudnn": self.cudnn.isChecked(),
            "rebuild": self.rebuild.isChecked(),
            "timing": self.timing.isChecked(),
            "plugins": tuple(
                beside(self._model, name) for name in self.plugins.text().split(os.pathsep) if name.strip()
            ),
        }

    def _add_plugins(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Add plugin libraries", "", "Libraries (*.so *.so.*)")
        self.plugins.setText(os.pathsep.join(filter(None, [self.plugins.text().strip(), *names])))
