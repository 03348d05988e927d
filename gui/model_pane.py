"""The searchable model tree, with details of what is selected."""

from collections.abc import Sequence

from PySide6.QtCore import QItemSelectionModel, QModelIndex, Qt, QTimer
from PySide6.QtWidgets import QAbstractItemView, QFrame, QHeaderView, QPlainTextEdit, QSplitter, QTreeView

from core.model.outline import ModelOutline
from gui.tree_items import Item, describe, model_root, search_root
from gui.tree_model import TreeModel
from gui.widgets import column, furnish, search_box

_OPEN_UP_TO = 12  # sections with more rows start closed
_MOST_REVEALED = 50


class ModelPane(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self._outline: ModelOutline | None = None
        self.model = TreeModel(self)
        self.search = search_box("Search nodes, operators and tensors")
        self.tree = QTreeView()
        self.tree.setModel(self.model)
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.tree.setIndentation(14)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.tree.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        header = self.tree.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, 140)
        self.details = QPlainTextEdit()
        self.details.setReadOnly(True)
        self.details.setProperty("role", "details")
        splitter = QSplitter(Qt.Orientation.Vertical)
        splitter.addWidget(self.tree)
        splitter.addWidget(self.details)
        splitter.setSizes([420, 150])
        furnish(self, column(self.search, splitter), "card")

        self._typing = QTimer(self)
        self._typing.setSingleShot(True)
        self._typing.setInterval(120)
        self._typing.timeout.connect(self._refill)
        self.search.textChanged.connect(lambda: self._typing.start())
        self.tree.selectionModel().currentChanged.connect(self._show_details)

    def show_outline(self, outline: ModelOutline | None) -> None:
        self._outline = outline
        self.search.clear()
        self._refill()

    def reveal(self, labels: Sequence[str]) -> None:
        """Selects the nodes with these labels."""
        self.show_outline(self._outline)
        found = filter(None, map(self.model.root.find, labels[:_MOST_REVEALED]))
        flags = QItemSelectionModel.SelectionFlag.Select | QItemSelectionModel.SelectionFlag.Rows
        for item in reversed(list(found)):
            self.tree.selectionModel().setCurrentIndex(self.model.index_of(item), flags)
            self.tree.scrollTo(self.model.index_of(item), QAbstractItemView.ScrollHint.PositionAtCenter)

    def _refill(self) -> None:
        self._typing.stop()
        text = self.search.text().strip()
        if not self._outline:
            self.model.set_root(Item(""))
        elif text:
            self.model.set_root(search_root(self._outline, text))
        else:
            self.model.set_root(model_root(self._outline))
            for item in self.model.root.children:
                is_short = item.text in ("Inputs", "Outputs") and len(item.children) <= _OPEN_UP_TO
                self.tree.setExpanded(self.model.index_of(item), is_short or item.text == "Nodes")
        self._show_details(QModelIndex())

    def _show_details(self, index: QModelIndex) -> None:
        self.details.setPlainText(describe(self.model.item(index).subject, self._outline) if self._outline else "")
