"""The searchable model tree, with the graph around what is selected and its details."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QItemSelectionModel, QModelIndex, QPoint, Qt, QTimer, Signal
from PySide6.QtWidgets import (
    QAbstractItemView,
    QFrame,
    QHeaderView,
    QMenu,
    QPlainTextEdit,
    QSplitter,
    QTreeView,
)

from core.model.drawing import Box, Drawing, Edge, around, draw
from core.model.outline import ModelOutline, NodeOutline, TensorTypes, WeightOutline
from core.model.tensors import TensorSpec
from core.repair.comparison import Comparison, RepairsDrawn
from gui.cut_bar import CutBar
from gui.enlarging import EnlargeButton
from gui.graph_view import ComparisonDialog, GraphView
from gui.tab_stack import TabStack
from gui.tree_items import Item, Subject, describe, model_root, search_root
from gui.tree_model import TreeModel
from gui.widgets import STRETCH, button, column, frame, furnish, row, search_box

_OPEN_UP_TO = 12  # sections with more rows start closed
_MOST_REVEALED = 50
_STEPS_DRAWN = 2


class ModelPane(QFrame):
    log_requested = Signal(str)  # a node's label
    cut_requested = Signal(tuple, tuple)  # the tensors at which the model is to start, and to end

    def __init__(self) -> None:
        super().__init__()
        self._outline: ModelOutline | None = None
        self._types: Mapping[str, str] = {}
        self._comparisons: Mapping[str, Comparison] = {}
        self.model = TreeModel(self)
        self.search = search_box("Search nodes, operators and tensors")
        self.tree = self._make_tree()
        self.details = QPlainTextEdit()
        self.details.setReadOnly(True)
        self.details.setProperty("role", "details")
        self.graph = GraphView("Select a node to see the graph around it.")
        self.cut_bar = CutBar()
        self.pages = TabStack({"Graph": self.graph, "Details": self.details})
        self.node_button = button("Cut or find…", self._offer_below_button, "small")
        self.node_button.setToolTip("Find the selected node in the log, or cut the model there")
        self.enlarge_button = EnlargeButton(self, 1)
        lower = column(
            row(self.pages.tabs, STRETCH, self.node_button, self.enlarge_button, spacing=4), self.pages, spacing=4
        )
        self._splitter = QSplitter(Qt.Orientation.Vertical)
        self._splitter.addWidget(frame(column(self.search, self.tree), margin=0))
        self._splitter.addWidget(frame(lower, margin=0))
        self._splitter.setHandleWidth(8)
        self._arrange(False)
        furnish(self, layout := column(self.cut_bar, self._splitter), "card")
        layout.setStretch(1, 1)

        self._typing = QTimer(self)
        self._typing.setSingleShot(True)
        self._typing.setInterval(120)
        self._typing.timeout.connect(self._refill)
        self.search.textChanged.connect(lambda: self._typing.start())
        self.tree.selectionModel().currentChanged.connect(self._show_current)
        self.tree.customContextMenuRequested.connect(lambda at: self._offer_for_selection(self.tree.mapToGlobal(at)))
        self.graph.node_clicked.connect(lambda label: self.reveal([label]))
        self.graph.menu_requested.connect(self._offer_in_graph)
        self.enlarge_button.changed.connect(self._arrange)
        self.cut_bar.cut_requested.connect(self.cut_requested)
        for signal in (self.cut_requested, self.log_requested):  # their answers come beside this pane
            signal.connect(lambda: self.enlarge_button.set_enlarged(False))
        self._show_current()

    def show_outline(self, outline: ModelOutline | None) -> None:
        self._outline, self._types = outline, outline.tensor_types if outline else {}
        self.search.clear()
        self._refill()

    def learn(self, event: TensorTypes | RepairsDrawn) -> None:
        """What a job sends after the outline."""
        if isinstance(event, RepairsDrawn):
            self._comparisons = event.by_code
        else:
            self._types = event.by_name
            self._show_current()

    def reveal(self, labels: Sequence[str]) -> None:
        """Selects the nodes with these labels."""
        if self.search.text():
            self.search.clear()
            self._refill()
        self.tree.clearSelection()
        found = filter(None, map(self.model.root.find, labels[:_MOST_REVEALED]))
        indexes = [self.model.index_of(item) for item in found]
        flags = QItemSelectionModel.SelectionFlag.Select | QItemSelectionModel.SelectionFlag.Rows
        for index in indexes:
            self.tree.selectionModel().select(index, flags)
        if indexes:
            self.tree.selectionModel().setCurrentIndex(indexes[0], flags)
            self.tree.scrollTo(indexes[0], QAbstractItemView.ScrollHint.PositionAtCenter)

    def compare(self, code: str) -> None:
        """Shows the graph before and after a repair."""
        if code in self._comparisons:
            ComparisonDialog(self, self._comparisons[code])

    def _make_tree(self) -> QTreeView:
        tree = QTreeView()
        tree.setModel(self.model)
        tree.setHeaderHidden(True)
        tree.setUniformRowHeights(True)
        tree.setIndentation(14)
        tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        tree.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        header = tree.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, 140)
        return tree

    def _arrange(self, is_wide: bool) -> None:
        self._splitter.setOrientation(Qt.Orientation.Horizontal if is_wide else Qt.Orientation.Vertical)
        self._splitter.setSizes([3000, 7000] if is_wide else [5200, 4800])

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
        self.tree.scrollToTop()
        self._show_current()

    def _subject(self, index: QModelIndex) -> Subject:
        return self.model.item(index).subject

    def _show_current(self) -> None:
        subject = self._subject(self.tree.currentIndex())
        self.details.setPlainText(describe(subject, self._outline, self._types) if self._outline else "")
        self.graph.show_drawing(self._drawing(subject))
        self.node_button.setEnabled(isinstance(subject, NodeOutline | TensorSpec))

    def _drawing(self, subject: Subject) -> Drawing:
        if not self._outline or subject is None:
            return Drawing()
        index = self._outline.index
        if isinstance(subject, ModelOutline):
            subject = next(iter(subject.graph.inputs), None)
        if isinstance(subject, TensorSpec | WeightOutline):
            subject = index.node(subject.name if isinstance(subject, TensorSpec) else subject.spec.name)
        if subject is None:
            return Drawing()
        return draw(index, around(index, [subject], _STEPS_DRAWN), [subject.label], self._types)

    def _offer_below_button(self) -> None:
        self._offer_for_selection(self.node_button.mapToGlobal(self.node_button.rect().bottomLeft()))

    def _offer_for_selection(self, position: QPoint) -> None:
        subjects = [self._subject(index) for index in self.tree.selectionModel().selectedRows()]
        nodes = [subject for subject in subjects if isinstance(subject, NodeOutline)]
        tensors = [subject.name for subject in subjects if isinstance(subject, TensorSpec)]
        self._offer(nodes, tensors, position)

    def _offer_in_graph(self, item: Box | Edge, position: QPoint) -> None:
        if isinstance(item, Edge) or not item.label:
            self._offer([], [item.tensor if isinstance(item, Edge) else item.title], position)
        elif self._outline:
            self._offer([self._outline.index.by_label[item.label]], [], position)

    def _offer(self, nodes: Sequence[NodeOutline], tensors: Sequence[str], position: QPoint) -> None:
        if not self._outline or not (nodes or tensors):
            return
        index, menu = self._outline.index, QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        made = [name for node in nodes for name in node.outputs if name in index.ports or index.readers(name)]
        read = [name for node in nodes for name in node.inputs if name in index.makers]
        read = [name for name in read if index.makers[name].operator != "Constant"]
        here = "this node" if len(nodes) == 1 else "these nodes"
        name = nodes[0].label if nodes else tensors[0]
        menu.addAction("Find in the log", lambda: self.log_requested.emit(name))
        menu.addSeparator()
        choices = {f"before {here}": read, f"after {here}": made} if nodes else {"at this tensor": list(tensors)}
        for verb, side in (("Start", "inputs"), ("End", "outputs")):
            for where, names in choices.items():
                action = menu.addAction(f"{verb} the model {where}")
                action.triggered.connect(lambda _=False, side=side, names=names: self.cut_bar.choose(**{side: names}))
                action.setEnabled(bool(names))
        menu.popup(position)
