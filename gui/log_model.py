"""The log's lines, filtered a slice at a time so that the window never waits."""

from collections.abc import Iterable
from typing import Any

from PySide6.QtCore import QAbstractListModel, QObject, Qt, QTimer

from core.events import LogLine, Severity
from gui.theme import colour
from gui.tree_model import TOP, Index
from gui.widgets import tooltip

_LINES_PER_SLICE = 30_000
_COLOURS = {Severity.VERBOSE: "muted", Severity.INFO: "text", Severity.WARNING: "warning", Severity.ERROR: "bad"}


class LogModel(QAbstractListModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._texts: list[str] = []
        self._severities = bytearray()
        self._shown: list[int] = []
        self._scanned = 0
        self._least = Severity.INFO
        self._wanted = ""
        self._scanner = QTimer(self)
        self._scanner.timeout.connect(self._scan)

    def append(self, lines: Iterable[LogLine]) -> None:
        for line in lines:
            for text in line.text.splitlines():
                self._texts.append(text)
                self._severities.append(line.severity)
        self._scanner.start()

    def clear(self) -> None:
        self._texts, self._severities = [], bytearray()
        self.set_filter(self._least, self._wanted)

    def set_filter(self, least: Severity, text: str) -> None:
        self.beginResetModel()
        self._least, self._wanted, self._shown, self._scanned = least, text.casefold(), [], 0
        self.endResetModel()
        self._scanner.start()

    def count(self, severity: Severity) -> int:
        return self._severities.count(severity)

    def text_of(self, rows: Iterable[int]) -> str:
        return "".join(self._written(self._shown[row]) for row in rows)

    def whole_text(self) -> str:
        return "".join(map(self._written, range(len(self._texts))))

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self._shown)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        line = self._shown[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return self._texts[line][:1000]
        if role == Qt.ItemDataRole.ToolTipRole and len(self._texts[line]) > 80:
            return tooltip(self._texts[line][:3000])
        if role == Qt.ItemDataRole.ForegroundRole:
            return colour(_COLOURS[Severity(self._severities[line])])
        return None

    def _written(self, line: int) -> str:
        return f"[{'VIWE'[self._severities[line]]}] {self._texts[line]}\n"

    def _scan(self) -> None:
        end = min(self._scanned + _LINES_PER_SLICE, len(self._texts))
        found = [line for line in range(self._scanned, end) if self._severities[line] >= self._least]
        if self._wanted:
            found = [line for line in found if self._wanted in self._texts[line].casefold()]
        self._scanned = end
        if found:
            self.beginInsertRows(TOP, len(self._shown), len(self._shown) + len(found) - 1)
            self._shown += found
            self.endInsertRows()
        if end == len(self._texts):
            self._scanner.stop()
