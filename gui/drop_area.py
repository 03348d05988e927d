"""The first thing that a user sees."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from gui.menus import menu_text
from gui.theme import app_icon
from gui.widgets import STRETCH, button, column, frame, furnish, label, row, set_role, tooltip

_RECENT_SHOWN = 4


class DropArea(QFrame):
    def __init__(
        self,
        open_file: Callable[[], None],
        open_example: Callable[[], None],
        show_history: Callable[[], None],
        open_paths: Callable[[Sequence[Path]], None],
    ) -> None:
        super().__init__()
        self._open_paths = open_paths
        icon = label()
        icon.setPixmap(app_icon().pixmap(88, 88))
        title = label("Drop a model here", "title")
        promise = label(
            "You get a TensorRT engine that is checked against your model and timed,\nor a plain reason why not.",
            "muted",
        )
        hint = label(
            "Takes ONNX, TensorFlow and Keras files, a folder of them, an engine, or a TensorRT log to explain.\n"
            "Your own files are never changed.",
            "muted",
        )
        for widget in (icon, title, promise, hint):
            widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.open_button = button("Open a model…", open_file, "primary")
        self.example_button = button("Try the example", open_example)
        self.history_button = button("History", show_history)
        buttons = row(STRETCH, self.open_button, self.example_button, self.history_button, STRETCH)
        self.recent = QFrame()
        self._column = column(STRETCH, icon, title, promise, buttons, self.recent, STRETCH, hint, spacing=18)
        furnish(self, self._column, "drop", 24)

    def set_hovered(self, hovered: bool) -> None:
        set_role(self, "drop-hover" if hovered else "drop")

    def show_recent(self, paths: Sequence[Path]) -> None:
        links = []
        for path in paths[:_RECENT_SHOWN]:
            name = self.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, 170)
            links.append(button(menu_text(name), functools.partial(self._open_paths, [path]), "link"))
            links[-1].setToolTip(tooltip(str(path)))
        old, self.recent = self.recent, frame(row(STRETCH, label("Recent:", "muted"), *links, STRETCH), margin=0)
        self._column.replaceWidget(old, self.recent)
        self.recent.setVisible(bool(links))
        old.hide()
        old.deleteLater()
