"""The log's rows, read and filtered a slice at a time so that the window never waits."""

import collections
import itertools
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any

from PySide6.QtCore import QAbstractListModel, QObject, Qt, QTimer, Signal

from core.errors import Failure
from core.events import Severity
from core.logs.excerpt import Excerpt, Section
from core.logs.issues import Role
from core.logs.lines import Line
from core.logs.log import Log
from core.logs.search import Search
from core.units import count_of, format_duration
from gui.theme import colour
from gui.tree_model import TOP, Index
from gui.widgets import tooltip

HEADER = -1  # in place of a run's number, for the row that names a stage
_SLICE_SECONDS = 0.01
_LINES_PER_LOOK = 50  # at the clock
_TONES = {Severity.VERBOSE: "muted", Severity.INFO: "text", Severity.WARNING: "warning", Severity.ERROR: "bad"}


class LogModel(QAbstractListModel):
    advanced = Signal()
    read_failed = Signal(object)
    search_failed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.log = Log()
        self._unread: collections.deque[Iterator[Line]] = collections.deque()
        self._folded: set[int] = set()  # stages, by their first lines
        self._scanner = QTimer(self)
        self._scanner.timeout.connect(self._advance)
        self.set_filter(Severity.INFO)

    @property
    def is_busy(self) -> bool:
        return self._scanner.isActive()

    def append(self, lines: Iterator[Line]) -> None:
        self._unread.append(lines)
        self._scanner.start()

    def clear(self) -> None:
        self.log, self._folded = Log(), set()
        self._unread.clear()
        self.set_filter(*self._filter)

    def set_filter(self, least: Severity, search: Search | None = None, collapses: bool = True) -> None:
        self.beginResetModel()
        self._filter = least, search, collapses
        self._excerpt = Excerpt(self.log, *self._filter)
        self._starts = [0]  # the first row of each section, and then the number of rows
        if search:
            self._folded.clear()
        self.endResetModel()
        self._scanner.start()

    def written(self) -> bytes:
        self._read(float("inf"))
        return bytes(self.log.written)

    def lines_of(self, rows: Iterable[int]) -> Iterator[int]:
        """Repeats included."""
        return (line for section, run in map(self.place, rows) if run != HEADER for line in section.run(run))

    def place(self, row: int) -> tuple[Section, int]:
        """Its section, and the number of its run there."""
        number = bisect_right(self._starts, row) - 1
        section = self._excerpt.sections[number]
        return section, row - self._starts[number] - bool(section.span.title)

    def row_of(self, line: int) -> int | None:
        """Opens its stage if that is folded."""
        for number, section in enumerate(self._excerpt.sections):
            if section.lines and section.lines[-1] >= line:
                self._fold(section, False)
                return self._starts[number] + bool(section.span.title) + section.run_at(line)
        return None

    def marks(self) -> bytes:
        """For each row, the severity of its problem or 0. A folded stage has that of its worst."""
        parts: list[bytes | bytearray] = []
        for section in self._excerpt.sections:
            if self.is_folded(section):
                parts.append(bytes([next((s for s in (Severity.ERROR, Severity.WARNING) if s in section.marks), 0)]))
            else:
                parts += [bytes(bool(section.span.title)), section.marks]
        return b"".join(parts)

    def is_folded(self, section: Section) -> bool:
        return bool(section.span.title) and section.span.first_line in self._folded

    def toggle(self, row: int) -> None:
        """Folds or opens a stage, or lists the repeats of a line."""
        section, run = self.place(row)
        if run == HEADER:
            self._fold(section, not self.is_folded(section))
        elif (added := section.run_length(run) - 1) > 0:
            self.beginInsertRows(TOP, row + 1, row + added)
            section.expand(run)
            self._starts = self._count_rows()
            self.endInsertRows()

    def fold_all(self, folds: bool) -> None:
        self.beginResetModel()
        self._folded = {span.first_line for span in self.log.timeline.spans if folds}
        self._starts = self._count_rows()
        self.endResetModel()

    def text(self, row: int) -> str:
        section, run = self.place(row)
        return section.span.title if run == HEADER else self.log.text(section.first_line(run))[:1000]

    def tone(self, row: int) -> str:
        section, run = self.place(row)
        if run == HEADER:
            return "text"
        issue = self.log.issue(line := section.first_line(run))
        return "muted" if issue and issue.role is Role.HARMLESS else _TONES[Severity(self.log.severities[line])]

    def remark(self, row: int) -> str:
        section, run = self.place(row)
        if run == HEADER:
            seconds = section.span.seconds
            lines = count_of(len(section.lines), "line") * bool(section.lines)
            return " · ".join(filter(None, [lines, format_duration(seconds) * (seconds >= 0.05)]))
        issue, count = self.log.issue(section.first_line(run)), section.run_length(run)
        role = issue.role.value if issue and issue.role not in (Role.ERROR, Role.WARNING, Role.CONTEXT) else ""
        return " · ".join(filter(None, [role, f"×{count:,}" * (count > 1)]))

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else self._starts[-1]

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = index.row()
        if role == Qt.ItemDataRole.DisplayRole:
            return self.text(row)
        if role == Qt.ItemDataRole.ForegroundRole:
            return colour(self.tone(row))
        if role == Qt.ItemDataRole.ToolTipRole:
            section, run = self.place(row)
            issue = self.log.issue(section.first_line(run)) if run != HEADER else None
            text = self.text(row)
            return "".join(map(tooltip, [text * (len(text) > 80), f" {issue.explanation}" if issue else ""]))
        return None

    def _count_rows(self) -> list[int]:
        sections = self._excerpt.sections
        counts = (bool(s.span.title) + (0 if self.is_folded(s) else len(s.runs)) for s in sections)
        return list(itertools.accumulate(counts, initial=0))

    def _fold(self, section: Section, folds: bool) -> None:
        if folds == self.is_folded(section) or not section.runs:
            return
        header = self._starts[self._excerpt.sections.index(section)]
        (self.beginRemoveRows if folds else self.beginInsertRows)(TOP, header + 1, header + len(section.runs))
        self._folded ^= {section.span.first_line}
        self._starts = self._count_rows()
        (self.endRemoveRows if folds else self.endInsertRows)()

    def _advance(self) -> None:
        self._read(time.perf_counter() + _SLICE_SECONDS)
        deadline = time.perf_counter() + _SLICE_SECONDS
        try:
            while not self._excerpt.is_complete and time.perf_counter() < deadline:
                self._excerpt.advance()
        except Failure as failure:
            self.set_filter(self._filter[0], None, self._filter[2])
            self.search_failed.emit(failure)
        starts = self._count_rows()
        if is_longer := starts[-1] > self._starts[-1]:
            self.beginInsertRows(TOP, self._starts[-1], starts[-1] - 1)
        self._starts = starts
        if is_longer:
            self.endInsertRows()
        if self._excerpt.is_complete and not self._unread:
            self._scanner.stop()
        self.advanced.emit()

    def _read(self, deadline: float) -> None:
        while self._unread and time.perf_counter() < deadline:
            count = 0
            try:
                for line in itertools.islice(self._unread[0], _LINES_PER_LOOK):
                    self.log.add(line)
                    count += 1
            except Failure as failure:
                self.read_failed.emit(failure)
            if count < _LINES_PER_LOOK:
                self._unread.popleft()
