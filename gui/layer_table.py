"""An engine's layers with their times, as a chart that can be sorted."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTreeView

from core.engine.timings import LayerTime, Timings
from core.units import count_of, format_ms, some_of
from gui.charts import paint_bar
from gui.findings_view import Reveal
from gui.theme import colour
from gui.widgets import tooltip

Index = QModelIndex | QPersistentModelIndex

# Each column's width, and what it sorts by. The first keeps the order in which the layers run.
_COLUMNS: dict[str, tuple[int, Callable[[LayerTime], Any]]] = {
    "#": (44, lambda layer: 0),
    "Layer": (0, lambda layer: layer.name.casefold()),
    "Nodes": (76, lambda layer: len(layer.nodes)),
    "Precision": (80, lambda layer: layer.precision),
    "On": (46, lambda layer: layer.device),
    "Time": (78, lambda layer: layer.ms),
    "Share": (150, lambda layer: layer.ms),
}
_, NAME, NODES, PRECISION, _, TIME, SHARE = range(len(_COLUMNS))
_ROWS_SHOWN = 10
_ROOT = QModelIndex()


class _Layers(QAbstractTableModel):
    def __init__(self, parent: QTreeView, timings: Timings, has_links: bool) -> None:
        super().__init__(parent)
        self.rows = list(enumerate(timings.layers, 1))
        self.longest = max((layer.ms for layer in timings.layers), default=0) or 1.0
        self._total = sum(layer.ms for layer in timings.layers) or 1.0
        self._has_links = has_links

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return list(_COLUMNS)[section] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        place, layer = self.rows[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            nodes = count_of(len(layer.nodes), "node") + " ›" * self._has_links if layer.nodes else ""
            share = f"{layer.ms / self._total:.1%}"
            cells = (place, layer.name[:300], nodes, layer.precision or "–", layer.device, format_ms(layer.ms), share)
            return str(cells[index.column()])
        if role == Qt.ItemDataRole.ToolTipRole:
            named = f"{layer.name[:600]} ({layer.kind})" if layer.kind else layer.name[:600]
            return tooltip(some_of(layer.nodes, 12) if index.column() == NODES else named)
        if role == Qt.ItemDataRole.ForegroundRole and index.column() in (0, NODES):
            return colour("link" if index.column() and self._has_links else "muted")
        return None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        key = list(_COLUMNS.values())[column][1]
        self.beginResetModel()
        self.rows.sort(key=lambda row: (key(row[1]), row[0]), reverse=order == Qt.SortOrder.DescendingOrder)
        self.endResetModel()


class _ShareBars(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        layers: Any = index.model()
        layer = layers.rows[index.row()][1]
        area = QRectF(option.rect).adjusted(50, 0, -4, 0)  # type: ignore[attr-defined]
        paint_bar(painter, area, layer.ms / layers.longest, "good" if layer.device == "DLA" else "accent")


class LayerTable(QTreeView):
    """A click on a layer selects the nodes that were fused into it."""

    def __init__(self, timings: Timings, reveal: Reveal | None) -> None:
        super().__init__()
        self._layers, self._reveal = _Layers(self, timings, reveal is not None), reveal
        self.setModel(self._layers)
        self.setAccessibleName("Layers")
        self.setItemDelegateForColumn(SHARE, _ShareBars(self))
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        header = self.header()
        header.setStretchLastSection(False)
        for column, (width, _) in enumerate(_COLUMNS.values()):
            header.resizeSection(column, width)
        header.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(TIME, Qt.SortOrder.DescendingOrder)
        self.setSortingEnabled(True)
        self.setColumnHidden(NODES, not any(layer.nodes for layer in timings.layers))
        self.setColumnHidden(PRECISION, not any(layer.precision for layer in timings.layers))
        self.setFixedHeight((min(len(timings.layers), _ROWS_SHOWN) + 1) * (self.fontMetrics().height() + 4) + 8)
        self.clicked.connect(self._follow)
        self.activated.connect(self._follow)

    def _follow(self, index: QModelIndex) -> None:
        if self._reveal:
            self._reveal(self._layers.rows[index.row()][1].nodes)
