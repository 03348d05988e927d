"""What a log comes to: its problems, explained, and where its time went."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from core.logs.issues import Issue, Role
from core.logs.timeline import Timeline
from core.units import format_duration, some_of
from gui.theme import colour
from gui.widgets import Line, Part, column, frame, grid, label, paragraph, row, section

_MOST_CARDS = 12
_MOST_STAGES = 24
_TONES = {Role.ROOT: "bad", Role.ERROR: "bad", Role.WARNING: "warning", Role.HARMLESS: "good"}


class _Bar(QWidget):
    def __init__(self, start: float, share: float) -> None:
        super().__init__()
        self._start, self._share = start, share
        self.setMinimumSize(80, 12)

    def paintEvent(self, event: QPaintEvent) -> None:
        track = QRectF(0, self.height() / 2 - 5, self.width(), 10)
        with QPainter(self) as painter:
            painter.fillRect(track, colour("window"))
            track.setLeft(min(self._start * self.width(), self.width() - 2))
            track.setWidth(max(self._share * self.width(), 2))
            painter.fillRect(track, colour("accent"))


def issue_cards(issues: Sequence[Issue], buttons_for: Callable[[Issue], list[QWidget]]) -> list[Part]:
    cards = [_card(issue, buttons_for(issue)) for issue in issues[:_MOST_CARDS]]
    rest = len(issues) - len(cards)
    footer = f"{rest:,} more are marked among the lines." if rest else "" if cards else "No errors or warnings."
    return [*cards, *[paragraph(footer, "muted")] * bool(footer)]


def timeline_parts(timeline: Timeline) -> list[Part]:
    stages = timeline.stages
    total = sum(span.seconds for span in stages)
    if not total:
        return [paragraph("This log has no timestamps, or took no time.", "muted")]
    shortest = sorted(span.seconds for span in stages)[-_MOST_STAGES:][0]
    rows: list[list[QWidget | None]] = []
    start = 0.0
    for span in stages:
        if span.seconds >= shortest and len(rows) < _MOST_STAGES:
            rows.append(_timed_row(span.title, span.seconds, start, total))
        start += span.seconds
    parts: list[Part] = [section(f"Stages, {format_duration(total)} in all", grid(rows))]
    if layers := [_timed_row(name, seconds, 0, total) for name, seconds in timeline.slowest_layers]:
        parts.append(section("Layers whose kernels took longest to try", grid(layers)))
    return parts


def _timed_row(title: str, seconds: float, start: float, total: float) -> list[QWidget | None]:
    name, time = Line(title[:300]), label(format_duration(seconds), "muted")
    name.setFixedWidth(270)
    time.setFixedWidth(80)
    time.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return [name, time, _Bar(start / total, seconds / total)]


def _card(issue: Issue, buttons: list[QWidget]) -> Part:
    role = label(issue.role.value.capitalize(), _TONES.get(issue.role, "muted"))
    heading = row(role, paragraph(issue.message.title, "strong"), *buttons)
    heading.setStretch(1, 1)
    texts = (
        issue.explanation,
        issue.nodes and f"At {some_of(issue.nodes)}.",
        issue.next_step and f"Next step: {issue.next_step}",
    )
    quoted = [Line(issue.text[:400], "muted")] * (issue.message.title not in issue.text)
    parts = column(heading, *quoted, *(paragraph(text) for text in texts if text), spacing=3)
    return frame(parts, "banner-bad" if issue.role is Role.ROOT else "tile", 8)
