"""The machine that builds: its facts, and charts of its sensors."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QFrame, QWidget

from core.board.readings import Reading
from core.engine.toolchain import Toolchain
from core.units import format_bytes, format_duration
from gui.theme import colour
from gui.widgets import column, furnish, paragraph, row

_MOST_POINTS = 240
_SHORTEST_SECONDS = 10
_ALARM_SHARE = 0.9
_TOP_CELSIUS = 100


class Chart(QWidget):
    """The whole job from left to right. As it grows, neighbouring points merge into the higher one."""

    def __init__(self, title: str, as_text: Callable[[float], str], has_ceiling: bool = False) -> None:
        super().__init__()
        self.title = title
        self.points: list[QPointF] = []
        self._as_text = as_text
        self._has_ceiling = has_ceiling
        self._top = 0.0
        self._latest = 0.0
        self._step = 0.0
        self.hide()

    @property
    def text(self) -> str:
        return self._as_text(self._latest)

    def add(self, seconds: float, value: float | None, top: float | None = None) -> None:
        """With no `top`, the scale follows the values."""
        if value is None:
            return
        self._latest, self._top = value, top or max(self._top, value * 1.25)
        self._merge(QPointF(seconds, value))
        if len(self.points) > _MOST_POINTS:
            points, self.points, self._step = self.points, [], 2 * seconds / _MOST_POINTS
            for point in points:
                self._merge(point)
        peak = self._as_text(max(point.y() for point in self.points))
        self.setToolTip(f"{self.title}: at most {peak} in {format_duration(seconds)}")
        self.setAccessibleName(f"{self.title}: {self.text}")
        self.show()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(160, self.fontMetrics().height() + 44)

    def minimumSizeHint(self) -> QSize:
        return QSize(70, self.sizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, metrics = QPainter(self), self.fontMetrics()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        is_alarming = self._has_ceiling and self._latest > _ALARM_SHARE * self._top
        heading = QRectF(0, 0, self.width(), metrics.height())
        painter.setPen(colour("bad" if is_alarming else "text"))
        painter.drawText(heading, Qt.AlignmentFlag.AlignRight, self.text)
        painter.setPen(colour("muted"))
        room = self.width() - metrics.horizontalAdvance(self.text) - 6
        painter.drawText(heading, metrics.elidedText(self.title, Qt.TextElideMode.ElideRight, room))

        plot = QRectF(self.rect()).adjusted(0.5, metrics.height() + 3.5, -0.5, -0.5)
        painter.setPen(colour("border"))
        painter.setBrush(colour("window"))
        painter.drawRoundedRect(plot, 3, 3)
        if not self.points:
            return
        plot.adjust(1.5, 1.5, -1.5, -1.5)
        across = plot.width() / max(self.points[-1].x(), _SHORTEST_SECONDS)
        line = [
            QPointF(plot.left() + point.x() * across, plot.bottom() - plot.height() * self._share(point.y()))
            for point in self.points
        ]
        ink = colour("bad" if is_alarming else "link")
        painter.setPen(QPen(ink, 1.5))
        painter.drawPolyline(QPolygonF(line))
        ink.setAlpha(45)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ink)
        painter.drawPolygon(QPolygonF([*line, *(QPointF(end.x(), plot.bottom()) for end in (line[-1], line[0]))]))

    def _share(self, value: float) -> float:
        return min(max(value / (self._top or 1), 0), 1)

    def _merge(self, point: QPointF) -> None:
        if self.points and point.x() - self.points[-1].x() < self._step:
            self.points[-1].setY(max(self.points[-1].y(), point.y()))
        else:
            self.points.append(point)


class BoardView(QFrame):
    """For one job. A chart appears with its sensor's first reading."""

    def __init__(self, toolchain: Toolchain | None = None) -> None:
        super().__init__()
        self.facts = paragraph(role="muted")
        self.memory = Chart("Memory", format_bytes, has_ceiling=True)
        self.load = Chart("GPU load", "{:.0%}".format)
        self.temperature = Chart("Temperature", "{:.0f} °C".format, has_ceiling=True)
        self.power = Chart("Power", "{:.1f} W".format)
        self._started: float | None = None
        furnish(self, column(self.facts, row(self.memory, self.load, self.temperature, self.power, spacing=14)), "card")
        self.show_toolchain(toolchain)

    def show_toolchain(self, toolchain: Toolchain | None) -> None:
        self.facts.setText(toolchain.machine_summary if toolchain else "")
        self.facts.setHidden(toolchain is None)

    def add(self, reading: Reading) -> None:
        if self._started is None:
            self._started = reading.time
        seconds = reading.time - self._started
        self.memory.title = "GPU memory" if reading.of_gpu else "Memory"
        self.memory.add(seconds, reading.memory_used_bytes, reading.memory_bytes)
        self.load.add(seconds, reading.gpu_load, 1)
        self.temperature.add(seconds, reading.celsius, _TOP_CELSIUS)
        self.power.add(seconds, reading.watts)
