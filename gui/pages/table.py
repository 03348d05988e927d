"""The list of builds that the queue and the history both show."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QItemSelectionModel, Qt
from PySide6.QtWidgets import QAbstractItemView, QTreeWidget, QTreeWidgetItem

from core.batch.outcomes import Brief
from gui.theme import colour
from gui.widgets import tooltip


class BuildTable(QTreeWidget):
    """The given columns, then the result and its detail."""

    def __init__(self, widths: dict[str, int]) -> None:
        super().__init__()
        self._rows: list[tuple[Sequence[str], Brief]] = []
        self.setHeaderLabels([*widths, "Result", ""])
        for column, width in enumerate([*widths.values(), 125]):
            self.setColumnWidth(column, width)
        self.setProperty("role", "builds")
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)

    @property
    def selected_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectionModel().selectedRows())

    def fill(self, rows: Sequence[tuple[Sequence[str], Brief]]) -> None:
        """Touches only the rows that changed, which keeps the selection and the scroll position."""
        old, self._rows = self._rows, list(rows)
        while self.topLevelItemCount() > len(rows):
            self.takeTopLevelItem(len(rows))
        for index, (texts, brief) in enumerate(rows):
            if old[index : index + 1] == [(texts, brief)]:
                continue
            item = self.topLevelItem(index) or QTreeWidgetItem(self)
            for column, text in enumerate([*texts, brief.state, brief.detail]):
                item.setText(column, " ".join(text.splitlines()))
                item.setToolTip(column, tooltip(text) if len(text) > 20 else "")
            tone = brief.tone if brief.tone in ("good", "warning", "bad", "link") else "muted"
            item.setForeground(len(texts), colour(tone))

    def select_row(self, index: int) -> None:
        if item := self.topLevelItem(index):
            flags = QItemSelectionModel.SelectionFlag  # by default, a held Ctrl would toggle it
            self.setCurrentItem(item, 0, flags.ClearAndSelect | flags.Rows)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            rows, self._rows = self._rows, []
            self.fill(rows)
