"""The controls that the settings' forms are made of."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QLayout, QLineEdit, QWidget

from core.engine.trtexec_reader import beside
from core.settings import Settings
from gui.widgets import Line, button, furnish, label, row

_FIELD_WIDTH = 190
_TITLE_WIDTH = 125


class Form(QWidget):
    """Shows some of the settings, and knows nothing of the others."""

    changed = Signal()

    def fill(self, settings: Settings) -> None:
        raise NotImplementedError

    def read(self) -> dict[str, Any]:
        """Its settings by name. Raises UsageError for what cannot be read."""
        raise NotImplementedError


class PathField(QWidget):
    """A relative path starts at `anchor`'s folder."""

    def __init__(self, anchor: Path, kind: Literal["file", "folder"], title: str, placeholder: str = "") -> None:
        super().__init__()
        self._anchor, self._kind, self._title = anchor, kind, title
        self.field = text_field(placeholder)
        furnish(self, row(self.field, button("Choose…", self._choose, "small")), margin=0)

    @property
    def path(self) -> Path | None:
        return beside(self._anchor, self.field.text()) if self.field.text().strip() else None

    def _choose(self) -> None:
        start = str(self.path or self._anchor.parent)
        if self._kind == "folder":
            name = QFileDialog.getExistingDirectory(self, self._title, start)
        else:
            name = QFileDialog.getOpenFileName(self, self._title, start)[0]
        if name:
            self.field.setText(name)


def text_field(placeholder: str = "") -> QLineEdit:
    field = QLineEdit()
    field.setPlaceholderText(placeholder)
    return field


def hinted(widget: QWidget, hint: str | Line) -> QLayout:
    widget.setFixedWidth(_FIELD_WIDTH)
    layout = row(widget, Line(hint, "muted") if isinstance(hint, str) else hint)
    layout.setStretch(1, 1)
    return layout


def form(rows: Mapping[str, Any]) -> QFormLayout:
    """Each title with its widget or layout."""
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(12)
    layout.setVerticalSpacing(6)
    for title, part in rows.items():
        name = label(title)
        name.setMinimumWidth(_TITLE_WIDTH)
        layout.addRow(name, part)
    return layout


def select(box: QComboBox, value: object) -> None:
    """A value that the box does not offer is added, so that it is never silently changed."""
    values = [box.itemData(index) for index in range(box.count())]
    if value not in values:
        box.addItem(str(value), value)
        values.append(value)
    box.setCurrentIndex(values.index(value))


def on_any_edit(owner: QWidget, slot: Any) -> None:
    for kind, signal in ((QLineEdit, "textChanged"), (QComboBox, "currentIndexChanged"), (QCheckBox, "toggled")):
        controls: Iterable[QWidget] = owner.findChildren(kind)
        for control in controls:
            getattr(control, signal).connect(slot)
