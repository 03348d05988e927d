"""Shows tree items to Qt."""

from typing import Any

from PySide6.QtCore import QAbstractItemModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from gui.theme import colour
from gui.tree_items import Item
from gui.widgets import tooltip

Index = QModelIndex | QPersistentModelIndex
TOP = QModelIndex()


class TreeModel(QAbstractItemModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.root = Item("")

    def set_root(self, root: Item) -> None:
        self.beginResetModel()
        self.root = root
        self.endResetModel()

    def item(self, index: Index) -> Item:
        return index.internalPointer() if index.isValid() else self.root

    def index_of(self, item: Item | None) -> QModelIndex:
        return self.createIndex(item.row, 0, item) if item and item.parent else QModelIndex()

    def index(self, row: int, column: int, parent: Index = TOP) -> QModelIndex:
        children = self.item(parent).children
        return self.createIndex(row, column, children[row]) if 0 <= row < len(children) else QModelIndex()

    def parent(self, index: Index) -> QModelIndex:  # type: ignore[override]
        return self.index_of(self.item(index).parent)

    def hasChildren(self, parent: Index = TOP) -> bool:
        return parent.column() <= 0 and self.item(parent).is_branch

    def rowCount(self, parent: Index = TOP) -> int:
        return len(self.item(parent).children) if parent.column() <= 0 else 0

    def columnCount(self, parent: Index = TOP) -> int:
        return 2

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        item = self.item(index)
        text = item.note if index.column() else item.text
        if role == Qt.ItemDataRole.DisplayRole:
            return text
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(text)
        if role == Qt.ItemDataRole.ForegroundRole and index.column():
            return colour("muted")
        return None
