"""Shows a drawing of part of a graph. Dragging pans, and the wheel zooms."""

import itertools

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFont,
    QFontMetricsF,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QDialog, QToolTip, QWidget

from core.model.drawing import Box, Drawing, Edge, Look
from core.repair.comparison import Comparison
from gui.theme import colour
from gui.widgets import STRETCH, button, column, frame, furnish, label, paragraph, row, tooltip

_COLUMN, _ROW = 176, 72
_SIZES = {Look.NODE: (150, 36), Look.FOCUS: (150, 36), Look.PORT: (130, 22), Look.BEYOND: (130, 22), Look.BEND: (0, 36)}
_COLOURS = {  # the fill and the border
    Look.NODE: ("window", "strong_border"),
    Look.FOCUS: ("selection", "accent"),
    Look.PORT: ("good_fill", "good"),
    Look.BEYOND: ("surface", "faint"),
}
_LEAST_ZOOM, _READABLE_ZOOM, _MOST_ZOOM = 0.1, 0.65, 3.0


class GraphView(QWidget):
    node_clicked = Signal(str)
    menu_requested = Signal(object, QPoint)  # a Box or an Edge, and where on the screen

    def __init__(self, hint: str = "") -> None:
        super().__init__()
        self.drawing = Drawing()
        self.zoom = 1.0
        self._centre = QPointF()  # the point of the drawing that is in the middle
        self._hint = hint
        self._pressed = self._dragged = QPointF()
        self.setMinimumSize(120, 80)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setAccessibleName("Graph")

    def show_drawing(self, drawing: Drawing) -> None:
        self.drawing = drawing
        focus = [box for box in drawing.boxes if box.look is Look.FOCUS]
        self._centre = _bounds(focus or drawing.boxes).center()
        self.update()

    def fit(self, least: float = _LEAST_ZOOM) -> None:
        """What is still too tall at the least zoom is shown from its top."""
        bounds = _bounds(self.drawing.boxes).adjusted(-12, -12, 12, 12)
        self.zoom = min(max(min(self.width() / bounds.width(), self.height() / bounds.height()), least), 1.15)
        self._centre = QPointF(
            bounds.center().x(), min(bounds.center().y(), bounds.top() + self.height() / 2 / self.zoom)
        )
        self.update()

    def position_of(self, box: Box) -> QPoint:
        return self._transform().map(_rect(box).center()).toPoint()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            item = self._item_at(QPointF(event.pos()))
            text = f"{item.tensor}  {item.type_text}" if isinstance(item, Edge) else item and (item.label or item.title)
            QToolTip.showText(event.globalPos(), tooltip(text or ""), self)
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = self._dragged = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._centre -= (event.position() - self._dragged) * (1 / self.zoom)
        self._dragged = event.position()
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = (event.position() - self._pressed).manhattanLength() < QApplication.startDragDistance()
        item = self._item_at(event.position())
        if is_click and event.button() == Qt.MouseButton.LeftButton and isinstance(item, Box) and item.label:
            self.node_clicked.emit(item.label)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if item := self._item_at(QPointF(event.pos())):
            self.menu_requested.emit(item, event.globalPos())

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom_by(1.0015 ** event.angleDelta().y(), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if factor := {"+": 1.25, "=": 1.25, "-": 0.8}.get(event.text()):
            self._zoom_by(factor, QRectF(self.rect()).center())
        elif event.text() == "0":
            self.fit()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if not self.drawing.boxes:
                painter.setPen(colour("muted"))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self._hint)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setTransform(self._transform())
            for edge in self.drawing.edges:
                _paint_edge(painter, edge)
            painter.setFont(_font(11))
            for edge in self._labelled_edges():
                area = _label_rect(edge)
                painter.fillRect(area, colour("surface"))
                _write(painter, area, edge.type_text, "muted")
            for box in self.drawing.boxes:
                if box.look is not Look.BEND:
                    _paint_box(painter, box)

    def _labelled_edges(self) -> list[Edge]:
        """One for each tensor, however many nodes read it."""
        return list({edge.tensor: edge for edge in reversed(self.drawing.edges) if edge.type_text}.values())

    def _transform(self) -> QTransform:
        shift = QRectF(self.rect()).center() - self._centre * self.zoom
        return QTransform(self.zoom, 0, 0, self.zoom, shift.x(), shift.y())

    def _zoom_by(self, factor: float, fixed: QPointF) -> None:
        offset, before = fixed - QRectF(self.rect()).center(), self.zoom
        self.zoom = min(max(before * factor, _LEAST_ZOOM), _MOST_ZOOM)
        self._centre += offset * (1 / before - 1 / self.zoom)
        self.update()

    def _item_at(self, position: QPointF) -> Box | Edge | None:
        point = self._transform().inverted()[0].map(position)
        box = next((box for box in self.drawing.boxes if _rect(box).contains(point)), None)
        return box or next((edge for edge in self.drawing.edges if _label_rect(edge).contains(point)), None)


class ComparisonDialog(QDialog):
    def __init__(self, parent: QWidget, comparison: Comparison) -> None:
        super().__init__(parent)
        self.setWindowTitle("Before and after")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.before, self.after = GraphView(), GraphView()
        self.before.show_drawing(comparison.before)
        self.after.show_drawing(comparison.after)
        sides = row()
        for title, view, share in (("Before", self.before, 2), ("After", self.after, 3)):
            layout = column(row(label(title, "section"), STRETCH, button("Fit", view.fit, "small")), view)
            layout.setStretch(1, 1)
            sides.addWidget(frame(layout, "card"), share)
        footer = row(label("Drag to pan; the wheel zooms.", "muted"), STRETCH, button("Close", self.close))
        layout = column(paragraph(comparison.title, "heading"), paragraph(comparison.caption, "muted"), sides, footer)
        layout.setStretch(2, 1)
        furnish(self, layout, margin=14)
        self.resize(940, 640)
        self.show()
        self.before.fit(_READABLE_ZOOM)
        self.after.fit(_READABLE_ZOOM)


def _font(pixels: int, is_bold: bool = False) -> QFont:
    font = QApplication.font()
    font.setPixelSize(pixels)
    font.setBold(is_bold)
    return font


def _rect(box: Box) -> QRectF:
    width, height = _SIZES[box.look]
    return QRectF(box.column * _COLUMN - width / 2, box.row * _ROW - height / 2, width, height)


def _bounds(boxes: list[Box]) -> QRectF:
    bounds = QRectF()
    for box in boxes:
        bounds |= _rect(box)
    return bounds


def _label_rect(edge: Edge) -> QRectF:
    source = _rect(edge.route[0])
    width = min(max(QFontMetricsF(_font(11)).horizontalAdvance(edge.type_text), 20) + 8, _COLUMN - 6)
    middle, drop = (source.center().x(), 2) if edge.is_first_output else (_rect(edge.route[1]).center().x(), 16)
    return QRectF(middle - width / 2, source.bottom() + drop, width, 14)


def _paint_edge(painter: QPainter, edge: Edge) -> None:
    path = QPainterPath(QPointF(_rect(edge.route[0]).center().x(), _rect(edge.route[0]).bottom()))
    for source, target in itertools.pairwise(map(_rect, edge.route)):
        start = QPointF(source.center().x(), source.bottom() + 12)
        lean = min(max((start.x() - target.center().x()) / 5, -target.width() / 3), target.width() / 3)
        tip = QPointF(target.center().x() + lean, target.top())
        path.lineTo(start)
        path.cubicTo(start + QPointF(0, 14), tip - QPointF(0, 18), tip)
    for side in (-3.5, 3.5):
        path.moveTo(tip + QPointF(side, -5))
        path.lineTo(tip)
    painter.strokePath(path, QPen(colour("faint"), 1.2))


def _paint_box(painter: QPainter, box: Box) -> None:
    area, (fill, border) = _rect(box), _COLOURS[box.look]
    painter.setPen(QPen(colour(border), 1, Qt.PenStyle.DashLine if box.look is Look.BEYOND else Qt.PenStyle.SolidLine))
    painter.setBrush(colour(fill))
    radius = 6 if box.note else 11
    painter.drawRoundedRect(area, radius, radius)
    painter.setFont(_font(11))
    if box.note:
        _write(painter, area.adjusted(5, 18, -5, -2), box.note, "muted")
        painter.setFont(_font(12, is_bold=True))
    _write(painter, area.adjusted(5, 1, -5, -15 if box.note else -1), box.title, "text")


def _write(painter: QPainter, area: QRectF, text: str, tone: str) -> None:
    painter.setPen(colour(tone))
    shown = QFontMetricsF(painter.font()).elidedText(text[:300], Qt.TextElideMode.ElideMiddle, area.width())
    painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, shown)
