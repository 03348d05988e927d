"""The small charts of a result."""

from collections.abc import Mapping

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from core.engine.timings import Histogram
from gui.theme import colour

_BAR_HEIGHT = 8


def paint_bar(painter: QPainter, area: QRectF, share: float, ink: str) -> None:
    track = QRectF(area.left(), area.center().y() - _BAR_HEIGHT / 2, area.width(), _BAR_HEIGHT)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    for name, width in (("border", track.width()), (ink, max(track.width() * min(share, 1), 3 * (share > 0)))):
        track.setWidth(width)
        painter.setBrush(colour(name))
        painter.drawRoundedRect(track, 3, 3)
    painter.restore()


class Bar(QWidget):
    def __init__(self, value: float, top: float, ink: str = "accent") -> None:
        super().__init__()
        self.share = value / top if top else 0.0
        self._ink = ink
        self.setMinimumSize(30, _BAR_HEIGHT)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_bar(QPainter(self), QRectF(self.rect()), self.share, self._ink)


class HistogramChart(QWidget):
    """`marks` are times with their names, the shortest first."""

    def __init__(self, histogram: Histogram, marks: Mapping[str, float]) -> None:
        super().__init__()
        self._histogram, self._marks = histogram, marks
        self.setAccessibleName("Histogram of GPU times")
        self.setToolTip("How many runs took each time. The last bar also holds the slowest half percent.")
        self.setMinimumSize(QSize(220, 110))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, histogram, line = QPainter(self), self._histogram, self.fontMetrics().height()
        plot = QRectF(self.rect()).adjusted(0, line + 2, -1, -line - 3)
        step, top = plot.width() / (len(histogram.counts) or 1), max(histogram.counts, default=0) or 1
        for index, count in enumerate(histogram.counts):
            height = max(plot.height() * count / top, count > 0)
            bar = QRectF(plot.left() + index * step, plot.bottom() - height, max(step - 1, 1), height)
            painter.fillRect(bar, colour("accent"))
        painter.setPen(colour("strong_border"))
        painter.drawLine(plot.bottomLeft(), plot.bottomRight())
        painter.setPen(colour("muted"))
        for ms, side in (
            (histogram.low_ms, Qt.AlignmentFlag.AlignLeft),
            (histogram.high_ms, Qt.AlignmentFlag.AlignRight),
        ):
            painter.drawText(self.rect(), side | Qt.AlignmentFlag.AlignBottom, f"{ms:.4g} ms")
        painter.setPen(QPen(colour("text"), 1, Qt.PenStyle.DashLine))
        free = 0.0
        for name, ms in self._marks.items():
            share = (ms - histogram.low_ms) / (histogram.high_ms - histogram.low_ms or 1)
            x, width = plot.width() * min(max(share, 0), 1), self.fontMetrics().horizontalAdvance(name)
            painter.drawLine(QPointF(x, line), QPointF(x, plot.bottom()))
            left = min(max(x - width / 2, free), plot.width() - width)
            if left >= free:
                painter.drawText(QRectF(left, 0, width + 2, line), name)
                free = left + width + 8
