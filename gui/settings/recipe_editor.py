"""How a picture becomes the model's input."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QWidget

from core.errors import UsageError
from core.samples.recipe import PRESETS, Recipe, parse_recipe
from gui.settings.fields import form, on_any_edit, select, text_field
from gui.widgets import choice, column, furnish, label, row

_NAMES = {"imagenet": "ImageNet", "yolo": "YOLO", "tensorflow": "TensorFlow (-1 to 1)", "raw": "Raw pixels (0 to 255)"}
_CUSTOM = "custom"


class RecipeEditor(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        presets = {_NAMES.get(name, name): name for name in PRESETS}
        self.preset = choice({"Proposed from the model": None, **presets, "Custom": _CUSTOM}, None)
        self.fit = choice({"Stretch": "resize", "Letterbox": "letterbox", "Crop the centre": "crop"}, None)
        self.order = choice({"RGB": "rgb", "BGR": "bgr"}, None)
        self.axes = choice({"As the input": "auto", "NCHW": "nchw", "NHWC": "nhwc"}, None)
        self.pad, self.scale, self.mean, self.std = (text_field() for _ in range(4))
        self.pad.setFixedWidth(60)
        self._details = QWidget()
        rows = {
            "Fit": (fit := row(self.fit, label("Pad with"), self.pad)),
            "Channels": row(self.order, self.axes),
            "Scale": self.scale,
            "Mean": self.mean,
            "Std": self.std,
            "": label("input = (pixel × scale − mean) / std", "muted"),
        }
        fit.setStretch(0, 1)
        furnish(self._details, form(rows), margin=0)
        furnish(self, column(form({"Recipe": self.preset}), self._details, spacing=6), margin=0)
        self._recipe: Recipe | None = None
        self.set_recipe(None)
        self.preset.currentIndexChanged.connect(self._on_preset)
        on_any_edit(self._details, self._on_edit)

    def recipe(self) -> Recipe | None:
        """None leaves it to Enginesmith. Raises UsageError while a field cannot be read."""
        if self._recipe or self.preset.currentData() is None:
            return self._recipe
        choices = {"fit": self.fit, "order": self.order, "layout": self.axes}
        numbers = {"pad": self.pad, "scale": self.scale, "mean": self.mean, "std": self.std}
        words = [f"{key}={box.currentData()}" for key, box in choices.items()]
        for key, field in numbers.items():
            words.append(f"{key}={':'.join(field.text().strip('[]() ').replace(',', ' ').split())}")
            try:
                parse_recipe(f"raw,{words[-1]}")
            except UsageError as error:
                count = "one number, or one for each of three channels" if key in ("mean", "std") else "a number"
                wanted = "a whole number from 0 to 255" if key == "pad" else count + ", not 0" * (key != "mean")
                raise UsageError(f"The recipe's {key} must be {wanted}.") from error
        return parse_recipe(",".join(["raw", *words]))

    def set_recipe(self, recipe: Recipe | None) -> None:
        with QSignalBlocker(self):
            self._show_fields(recipe or Recipe())
        self._settle(recipe, _preset_of(recipe) if recipe else None)

    def propose(self, recipe: Recipe) -> None:
        """What Custom starts from, while the choice is left to Enginesmith."""
        if self.preset.currentData() is None:
            with QSignalBlocker(self):
                self._show_fields(recipe)
                self._settle(None, None)

    def _show_fields(self, recipe: Recipe) -> None:
        select(self.fit, recipe.fit.value)
        select(self.order, "bgr" if recipe.bgr else "rgb")
        select(self.axes, {None: "auto", False: "nchw", True: "nhwc"}[recipe.channels_last])
        self.pad.setText(str(recipe.pad))
        inverse = round(1 / recipe.scale, 1)
        self.scale.setText(f"1/{inverse:g}" if inverse > 1 and 1 / inverse == recipe.scale else f"{recipe.scale:.15g}")
        for field, values in ((self.mean, recipe.mean), (self.std, recipe.std)):
            field.setText(", ".join(f"{value:.15g}" for value in values))

    def _settle(self, recipe: Recipe | None, preset: str | None) -> None:
        self._recipe = recipe
        with QSignalBlocker(self.preset):
            select(self.preset, preset)
        self._details.setVisible(preset is not None)
        self.pad.setEnabled(self.fit.currentData() == "letterbox")
        self.changed.emit()

    def _on_preset(self) -> None:
        name = self.preset.currentData()
        if name == _CUSTOM:
            self._on_edit()
        else:
            self.set_recipe(PRESETS.get(name))

    def _on_edit(self) -> None:
        self._settle(None, _CUSTOM)


def _preset_of(recipe: Recipe) -> str:
    return next((name for name, preset in PRESETS.items() if preset == recipe), _CUSTOM)
