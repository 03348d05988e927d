"""What every tab has in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QWidget

from gui.context import Context
from gui.job_slot import stop_jobs_of
from gui.widgets import STRETCH, Line, Part, column, frame, furnish, stretching


class Page(QWidget):
    """A menu item of `gui/menus.py` works on any page that has the method that it names."""

    is_building = False  # closing it would lose work

    def __init__(self, context: Context, title: str, path: Path | None = None) -> None:
        super().__init__()
        self.context, self.title, self.path = context, title, path
        self.subtitle = Line(role="muted")

    @property
    def key(self) -> Any:
        """Two pages with one key would show the same thing."""
        return type(self), self.path

    def load(self) -> None:
        """Called when the page is opened, and again whenever its file is."""

    def lay_out(self, buttons: Sequence[Part], body: QWidget) -> None:
        header = stretching(column(Line(self.title, "heading"), self.subtitle, spacing=0), *buttons)
        furnish(self, layout := column(header, body, spacing=10), margin=0)
        layout.setStretch(1, 1)


class Panel(QScrollArea):
    """A card whose content is replaced whole."""

    def __init__(self) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def on_card(self) -> QWidget:
        return frame(column(self), "card", 2)

    def present(self, *parts: Part) -> None:
        if old := self.takeWidget():
            stop_jobs_of(old)
            old.setParent(self)  # its own button may be what asked for this change
            old.hide()
            old.deleteLater()
        self.setWidget(frame(column(*parts, STRETCH, spacing=12)))
