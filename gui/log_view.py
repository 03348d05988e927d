"""The log's lines on screen: stages that fold, links to nodes, and problems marked along the scroll bar."""

import re

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QFont, QFontDatabase, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QScrollBar, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from core.events import Severity
from core.model.index import NodeIndex
from gui.log_model import HEADER, LogModel
from gui.theme import colour
from gui.tree_model import Index

_MARGIN = 6
_MARK_HEIGHT = 3
_PROBLEM = re.compile(b"[^\0]")
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine


class MarkedScrollBar(QScrollBar):
    def __init__(self, model: LogModel) -> None:
        super().__init__()
        self._model = model

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        marks, height = self._model.marks(), self.height() - _MARK_HEIGHT
        with QPainter(self) as painter:
            for severity, tone in ((Severity.WARNING, "warning"), (Severity.ERROR, "bad")):
                row = marks.find(severity)
                while row >= 0:
                    painter.fillRect(0, row * height // len(marks), self.width(), _MARK_HEIGHT, colour(tone))
                    row = marks.find(severity, row + 1 + len(marks) * _MARK_HEIGHT // max(height, 1))


class LogView(QTableView):
    """A table, because unlike a list its cost does not grow with the number of rows."""

    node_clicked = Signal(str)

    def __init__(self, model: LogModel) -> None:
        super().__init__()
        self.rows = model
        self.nodes: NodeIndex | None = None
        self.follows = True  # the end of the log
        self.setModel(model)
        self.setItemDelegate(_RowPainter(self))
        self.setVerticalScrollBar(bar := MarkedScrollBar(model))
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(self.font().pointSizeF() * 0.92)
        self.setFont(font)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setMouseTracking(True)
        self.setAccessibleName("Log")
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 2)
        self.setMinimumHeight(36)
        bar.valueChanged.connect(self._note_position)
        bar.rangeChanged.connect(self._follow)

    def go_to(self, row: int) -> None:
        self.selectRow(row)
        self.scrollTo(self.rows.index(row), QTableView.ScrollHint.PositionAtCenter)
        self.follows = False

    def next_problem(self) -> bool:
        """Selects it, starting again from the top after the last. False if there is none."""
        marks, start = self.rows.marks(), self.currentIndex().row() + 1
        found = _PROBLEM.search(marks, start) or _PROBLEM.search(marks)
        if not found:
            return False
        if self.rows.place(found.start())[1] == HEADER:
            self.rows.toggle(found.start())
            found = _PROBLEM.search(self.rows.marks(), found.start()) or found
        self.go_to(found.start())
        return True

    def links(self, row: int) -> list[tuple[QRect, str, str]]:
        """Where the row names nodes: the area, the text there and the node's label."""
        text, width, top = (
            self.rows.text(row)[:300],
            self.fontMetrics().horizontalAdvance,
            self.rowViewportPosition(row),
        )
        return [
            (
                QRect(_MARGIN + width(text[:start]), top, width(text[start:end]), self.rowHeight(row)),
                text[start:end],
                label,
            )
            for start, end, label in (self.nodes.named_in(text) if self.nodes else ())
        ]

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        row = self.rowAt(event.position().toPoint().y())
        is_live = row >= 0 and (self._link_at(event) or self.rows.place(row)[1] == HEADER)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if is_live else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        row = self.rowAt(event.position().toPoint().y())
        if row < 0 or event.button() != Qt.MouseButton.LeftButton or event.modifiers():
            return
        if label := self._link_at(event):
            self.node_clicked.emit(label)
        elif self.rows.place(row)[1] == HEADER:
            self.toggle(row)

    def toggle(self, row: int) -> None:
        self.follows = False
        self.rows.toggle(row)
        self.viewport().update()

    def _link_at(self, event: QMouseEvent) -> str:
        point = event.position().toPoint()
        return next((label for area, _, label in self.links(self.rowAt(point.y())) if area.contains(point)), "")

    def _note_position(self, value: int) -> None:
        self.follows = value == self.verticalScrollBar().maximum()

    def _follow(self, low: int, high: int) -> None:
        if self.follows:
            self.verticalScrollBar().setValue(high)


class _RowPainter(QStyledItemDelegate):
    def __init__(self, view: LogView) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        view, row = self._view, index.row()
        rows, area = view.rows, view.visualRect(index)
        section, run = rows.place(row)
        text, remark, font = rows.text(row)[:300], rows.remark(row), QFont(view.font())
        is_selected = option.state & QStyle.StateFlag.State_Selected  # type: ignore[attr-defined]
        background = colour("selection" if is_selected else "window" if run == HEADER else "surface")
        painter.fillRect(area, background)
        area.adjust(_MARGIN, 0, -_MARGIN, 0)
        painter.save()
        painter.setFont(font)
        painter.setPen(colour("muted"))
        painter.drawText(area, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, remark)
        area.setRight(area.right() - view.fontMetrics().horizontalAdvance(f"  {remark}" if remark else ""))
        painter.setClipRect(area)
        if run == HEADER:
            text = f"{'▸' if rows.is_folded(section) else '▾' if section.lines else ' '} {text}"
            font.setBold(True)
            painter.setFont(font)
        painter.setPen(colour(rows.tone(row)))
        painter.drawText(area, _LEFT, view.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, area.width()))
        font.setUnderline(True)
        painter.setFont(font)
        painter.setPen(colour("link"))
        for place, name, _ in view.links(row) if run != HEADER else ():
            if place.left() < area.right():
                painter.fillRect(place, background)
                painter.drawText(place, _LEFT, name)
        painter.restore()
