"""The first thing that a user sees."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from gui.theme import app_icon
from gui.widgets import STRETCH, button, column, furnish, label, row, set_role


class DropArea(QFrame):
    def __init__(self, open_file: Callable[[], None], open_example: Callable[[], None]) -> None:
        super().__init__()
        icon = label()
        icon.setPixmap(app_icon().pixmap(88, 88))
        title = label("Drop a model here", "title")
        promise = label(
            "You get a TensorRT engine that is checked against your model and timed,\nor a plain reason why not.",
            "muted",
        )
        hint = label("Takes ONNX, TensorFlow and Keras files. Your own files are never changed.", "muted")
        for widget in (icon, title, promise, hint):
            widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.open_button = button("Open a model…", open_file, "primary")
        self.example_button = button("Try the example", open_example)
        buttons = row(STRETCH, self.open_button, self.example_button, STRETCH)
        furnish(self, column(STRETCH, icon, title, promise, buttons, STRETCH, hint, spacing=18), "drop", 24)

    def set_hovered(self, hovered: bool) -> None:
        set_role(self, "drop-hover" if hovered else "drop")
