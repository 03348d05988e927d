"""The live log, with its filter and search."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontDatabase, QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QFileDialog, QFrame, QHeaderView, QTableView

from core.errors import Failure
from core.events import LogLine, Severity
from core.saving import save_together
from core.units import count_of
from gui.log_model import LogModel
from gui.widgets import STRETCH, button, column, furnish, label, row, search_box

_FILTERS = {
    "Everything": Severity.VERBOSE,
    "Information": Severity.INFO,
    "Warnings": Severity.WARNING,
    "Errors": Severity.ERROR,
}


class LogPane(QFrame):
    announced = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.model = LogModel(self)
        self.filter = QComboBox()
        self.filter.addItems(list(_FILTERS))
        self.filter.setCurrentText("Information")
        self.filter.setAccessibleName("Least severe lines to show")
        self.search = search_box("Search the log")
        self._errors, self._warnings = label(role="bad"), label(role="warning")
        self.view = self._make_view()
        tools = (
            self.filter,
            self.search,
            button("Copy", self.copy, "small"),
            button("Save…", self._ask_to_save, "small"),
        )
        header = row(label("Log", "section"), self._errors, self._warnings, STRETCH, *tools)
        furnish(self, column(header, self.view, spacing=4), "card", 8)

        self._following = True
        bar = self.view.verticalScrollBar()
        bar.valueChanged.connect(self._note_position)
        bar.rangeChanged.connect(self._follow)
        self.filter.currentTextChanged.connect(self._refilter)
        self.search.textChanged.connect(self._refilter)
        shortcut = QShortcut(QKeySequence.StandardKey.Copy, self.view, self.copy)
        shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)

    def append(self, lines: Sequence[LogLine]) -> None:
        self.model.append(lines)
        for counter, severity in ((self._errors, Severity.ERROR), (self._warnings, Severity.WARNING)):
            count = self.model.count(severity)
            counter.setText(count_of(count, severity.name.lower()) if count else "")

    def clear(self) -> None:
        self.model.clear()
        self.append(())

    def copy(self) -> None:
        """The selected lines, or all that are shown."""
        spans = self.view.selectionModel().selection().toList()
        rows = sorted(row for span in spans for row in range(span.top(), span.bottom() + 1)) or range(
            self.model.rowCount()
        )
        QGuiApplication.clipboard().setText(self.model.text_of(rows))
        self.announced.emit(f"Copied {count_of(len(rows), 'line')}.")

    def save(self, path: Path) -> None:
        """Every line, whatever the filter."""
        try:
            save_together({path: self.model.whole_text().encode(errors="replace")})
        except Failure as failure:
            self.announced.emit(str(failure))
        else:
            self.announced.emit(f"Saved the log as {path}.")

    def _ask_to_save(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self, "Save the whole log", "enginesmith.log", "Logs (*.log *.txt)")
        if name:
            self.save(Path(name))

    def _make_view(self) -> QTableView:
        view = QTableView()  # unlike a list view, its cost does not grow with the number of rows
        view.setModel(self.model)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(self.font().pointSizeF() * 0.92)
        view.setFont(font)
        view.setShowGrid(False)
        view.setWordWrap(False)
        view.setTabKeyNavigation(False)
        view.horizontalHeader().hide()
        view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        view.verticalHeader().hide()
        view.verticalHeader().setMinimumSectionSize(1)
        view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 2)
        view.setMinimumHeight(40)
        return view

    def _refilter(self) -> None:
        self.model.set_filter(_FILTERS[self.filter.currentText()], self.search.text())

    def _note_position(self, value: int) -> None:
        self._following = value == self.view.verticalScrollBar().maximum()

    def _follow(self, low: int, high: int) -> None:
        if self._following:
            self.view.verticalScrollBar().setValue(high)
