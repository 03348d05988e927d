"""Small building blocks. Every label made here shows its text as text, never as markup."""

import html
from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

STRETCH = None
Part = QWidget | QLayout | None


def set_role(widget: QWidget, role: str) -> None:
    """Roles are what resources/style.qss selects on."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def tooltip(text: str) -> str:
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def label(text: str = "", role: str = "") -> QLabel:
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setProperty("role", role)
    return widget


def paragraph(text: str = "", role: str = "") -> QLabel:
    """Wraps, can be selected, and never forces the window wider."""
    widget = label(text, role)
    widget.setWordWrap(True)
    widget.setMinimumWidth(60)
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return widget


def warning(text: str) -> QLabel:
    return paragraph(f"⚠ {text}", "warning")


class Line(QLabel):
    """One line that loses its middle when there is no room."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(" ".join(text.splitlines()))
        self.setToolTip(tooltip(text) if len(text) > 30 else "")

    def minimumSizeHint(self) -> QSize:
        return QSize(min(60, super().minimumSizeHint().width()), super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, area.width() + 1)
        QPainter(self).drawText(area, self.alignment(), text)


class Picture(QWidget):
    """At most `height` high, and smaller where there is no room."""

    def __init__(self, jpeg: bytes, height: int, description: str) -> None:
        super().__init__()
        self.pixmap = QPixmap()
        self.pixmap.loadFromData(jpeg)
        self.setAccessibleName(description)
        self.setToolTip(tooltip(description))
        self.setFixedHeight(height)

    def sizeHint(self) -> QSize:
        return QSize(max(self.height() * self.pixmap.width() // max(self.pixmap.height(), 1), 1), self.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        size = self.pixmap.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        painter.drawPixmap(QRect(0, 0, size.width(), size.height()), self.pixmap)


class Holder(QWidget):
    """Its content is replaced whole. It takes no room while it has none."""

    def __init__(self) -> None:
        super().__init__()
        self._column = column()
        furnish(self, self._column, margin=0)
        self.hide()

    def present(self, *parts: Part) -> None:
        if old := self._column.takeAt(0):
            old.widget().hide()
            old.widget().deleteLater()
        self._column.addWidget(content := frame(column(*parts, spacing=4), margin=0))
        content.show()
        self.setVisible(bool(parts))


def button(text: str, on_click: Callable[[], object], role: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setProperty("role", role)
    widget.setAutoDefault(False)
    widget.clicked.connect(lambda: on_click())
    return widget


def search_box(placeholder: str) -> QLineEdit:
    box = QLineEdit()
    box.setPlaceholderText(placeholder)
    box.setAccessibleName(placeholder)
    box.setClearButtonEnabled(True)
    return box


def choice(options: Mapping[str, object], current: object) -> QComboBox:
    box = QComboBox()
    for text, value in options.items():
        box.addItem(text, value)
    box.setCurrentIndex(max(box.findData(current), 0))
    box.setMaxVisibleItems(20)
    return box


def row(*parts: Part, spacing: int = 8) -> QBoxLayout:
    return _fill(QHBoxLayout(), parts, spacing)


def stretching(*parts: Part) -> QBoxLayout:
    """A row whose first part takes the spare width."""
    layout = row(*parts)
    layout.setStretch(0, 1)
    return layout


def column(*parts: Part, spacing: int = 8) -> QBoxLayout:
    return _fill(QVBoxLayout(), parts, spacing)


def grid(rows: Sequence[Sequence[QWidget | None]]) -> QGridLayout:
    """The last column takes the spare width."""
    layout = QGridLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(16)
    layout.setVerticalSpacing(4)
    for index, cells in enumerate(rows):
        for position, cell in enumerate(cells):
            if cell:
                layout.addWidget(cell, index, position)
    layout.setColumnStretch(layout.columnCount() - 1, 1)
    return layout


def frame(layout: QLayout, role: str = "", margin: int = 10) -> QFrame:
    widget = QFrame()
    furnish(widget, layout, role, margin)
    return widget


def furnish(widget: QWidget, layout: QLayout, role: str = "", margin: int = 10) -> None:
    widget.setProperty("role", role)
    layout.setContentsMargins(margin, margin, margin, margin)
    widget.setLayout(layout)


def section(title: str, *parts: Part) -> QBoxLayout:
    return column(label(title, "section"), *parts, spacing=4)


def banner(tone: str, heading: str, *parts: Part) -> QFrame:
    """`tone` is neutral, good, warning or bad."""
    return frame(column(paragraph(heading, "heading"), *parts, spacing=4), f"banner-{tone}", 12)


def _fill(layout: QBoxLayout, parts: Sequence[Part], spacing: int) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for part in parts:
        if part is STRETCH:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout
