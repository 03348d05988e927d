"""The log, with its root cause pinned on top, its filter and its search."""

import itertools
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QAction, QGuiApplication, QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFrame, QMenu, QWidget

from core.batch.jobs import LocalJob
from core.errors import Failure
from core.events import LogLine, Severity
from core.logs.issues import Issue, Role
from core.logs.lines import Line as LogText
from core.logs.lines import read_events
from core.logs.search import Search
from core.model.outline import ModelOutline
from core.saving import save_together
from core.settings import Settings
from core.units import count_of
from gui.enlarging import EnlargeButton
from gui.job_slot import JobSlot
from gui.log_model import LogModel
from gui.log_summary import issue_cards, timeline_parts
from gui.log_view import LogView
from gui.pages.page import Panel
from gui.tab_stack import TabStack
from gui.widgets import Line, button, column, frame, furnish, label, row, search_box, set_role, tooltip

_FILTERS = {
    "Everything": Severity.VERBOSE,
    "Information": Severity.INFO,
    "Warnings": Severity.WARNING,
    "Errors": Severity.ERROR,
}
_MOST_COPIED = 10_000
_SUMMARY_MS = 250


class LogPane(QFrame):
    announced = Signal(str)
    node_clicked = Signal(list)  # labels
    settings_changed = Signal(object)  # by a next step's button
    settings_requested = Signal()  # by one that needs the user to choose

    def __init__(self) -> None:
        super().__init__()
        self.model = LogModel(self)
        self.view = LogView(self.model)
        self.issues: list[Issue] = []
        self.problems, self.timeline = Panel(), Panel()
        self.pages = TabStack({"Log": self.view, "Problems": self.problems, "Timeline": self.timeline})
        self.filter = QComboBox()
        self.filter.addItems(list(_FILTERS))
        self.filter.setCurrentText("Information")
        self.filter.setAccessibleName("Least severe lines to show")
        self.search = search_box("Search the log")
        self.regex = QCheckBox(".*")
        self.regex.setToolTip("Search with a regular expression")
        self.regex.setAccessibleName("Regular expression")
        self.next_button = button("Next problem", self.next_problem, "small")
        self.enlarge_button = EnlargeButton(self, 0.8)
        self.root_cause = Line(role="strong")
        self._root_buttons = row(spacing=4)
        self._settings: Settings | None = None
        self._saving = JobSlot(self)
        self._wanted_line: int | None = None
        self._summarised: object = None
        self._lay_out()

        self._summary_timer = QTimer(self)
        self._summary_timer.setSingleShot(True)
        self._summary_timer.timeout.connect(self._summarise)
        self.model.advanced.connect(self._on_advance)
        self.model.search_failed.connect(self._refuse_search)
        self.view.node_clicked.connect(lambda name: self.node_clicked.emit([name]))
        self.view.activated.connect(lambda index: self.view.toggle(index.row()))
        self.pages.currentChanged.connect(self._on_page)
        for signal in (self.filter.currentTextChanged, self.search.textChanged, self.regex.toggled):
            signal.connect(self._refilter)
        QShortcut(QKeySequence.StandardKey.Copy, self.view, self.copy).setContext(Qt.ShortcutContext.WidgetShortcut)
        QShortcut(QKeySequence("F8"), self, self.next_problem)

    def append(self, lines: Iterable[LogLine]) -> None:
        self.read(read_events(lines, time.time()))

    def read(self, lines: Iterator[LogText]) -> None:
        """Takes them a slice at a time, so they can come straight from a large file."""
        self.model.append(lines)

    def offer_steps(self, settings: Settings) -> None:
        """Gives next steps their buttons, which change these settings."""
        self._settings = settings
        self._summarise()

    def clear(self) -> None:
        self.model.clear()
        self.view.follows = True
        self._summarise()

    def link_to(self, outline: ModelOutline | None) -> None:
        """Makes the names of its nodes into links."""
        self.view.nodes = outline.index if outline else None
        self.view.viewport().update()

    def show_node(self, name: str) -> None:
        """Shows the lines that name it."""
        self.regex.setChecked(False)
        self.filter.setCurrentText("Everything")
        self.search.setText(f'"{name}"')
        self.enlarge_button.set_enlarged(True)

    def show_line(self, line: int) -> None:
        self.pages.setCurrentWidget(self.view)
        self.search.clear()
        if self.model.log.severities[line] < _FILTERS[self.filter.currentText()]:
            self.filter.setCurrentText("Information")
        self._wanted_line = line
        self._on_advance()

    def next_problem(self) -> None:
        self.pages.setCurrentWidget(self.view)
        if not self.view.next_problem():
            self.announced.emit("No problems among the lines that are shown.")

    def copy(self) -> None:
        """The selected lines, or all that are shown."""
        spans = sorted((span.top(), span.bottom() + 1) for span in self.view.selectionModel().selection().toList())
        rows = itertools.chain.from_iterable(itertools.starmap(range, spans or [(0, self.model.rowCount())]))
        lines, log = list(itertools.islice(self.model.lines_of(rows), _MOST_COPIED)), self.model.log
        QGuiApplication.clipboard().setText("".join(f"[{'VIWE'[log.severities[n]]}] {log.text(n)}\n" for n in lines))
        rest = " Save the log to get them all." * (len(lines) == _MOST_COPIED)
        self.announced.emit(f"Copied {count_of(len(lines), 'line')}.{rest}")

    def save(self, path: Path) -> None:
        """Every line, whatever the filter."""
        self.announced.emit(_write(path, self.model.written()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.next_button.setVisible(self.width() >= 780)  # it is in the menu too
        self.regex.setVisible(self.width() >= 620)
        self.filter.setVisible(self.width() >= 620)

    def _lay_out(self) -> None:
        menu = QMenu(self)
        menu.addAction("Copy", self.copy)
        menu.addAction("Save…", self._ask_to_save)
        menu.addSeparator()
        menu.addAction("Next problem\tF8", self.next_problem)
        menu.addAction("Fold every stage", lambda: self.model.fold_all(True))
        menu.addAction("Open every stage", lambda: self.model.fold_all(False))
        self.collapses = QAction("Collapse repeats", self)
        self.collapses.setCheckable(True)
        self.collapses.setChecked(True)
        self.collapses.toggled.connect(self._refilter)
        menu.addAction(self.collapses)
        more = button("More", lambda: menu.popup(more.mapToGlobal(more.rect().bottomLeft())), "small")
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(lambda at: menu.popup(self.view.mapToGlobal(at)))
        self.next_button.setToolTip("F8")
        self.search.setMinimumWidth(70)
        self.setMinimumWidth(480)
        header = row(
            self.pages.tabs,
            self.search,
            self.regex,
            self.filter,
            self.next_button,
            more,
            self.enlarge_button,
            spacing=6,
        )
        header.setStretch(1, 1)
        pinned = row(label("Root cause", "bad"), self.root_cause, self._root_buttons)
        pinned.setStretch(1, 1)
        self._pinned = frame(pinned, "banner-bad")
        pinned.setContentsMargins(8, 2, 2, 2)
        self._pinned.hide()
        self.pages.setMinimumHeight(36)
        self._search_problem = Line(role="bad")
        self._search_problem.hide()
        furnish(self, layout := column(header, self._pinned, self._search_problem, self.pages, spacing=4), "card", 8)
        layout.setStretch(3, 1)

    def _ask_to_save(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self, "Save the whole log", "enginesmith.log", "Logs (*.log *.txt)")
        if name:  # a long log takes a while to write
            job = LocalJob(lambda data, emit: _write(Path(name), data), self.model.written())
            self._saving.start(job, lambda outcome: self.announced.emit(str(outcome)))

    def _refilter(self) -> None:
        self.pages.setCurrentWidget(self.view)
        try:
            search = Search(self.search.text(), self.regex.isChecked()) if self.search.text() else None
        except Failure as failure:
            self._refuse_search(failure)
        else:
            self._refuse_search(None)
            self.model.set_filter(_FILTERS[self.filter.currentText()], search, self.collapses.isChecked())

    def _refuse_search(self, failure: Failure | None) -> None:
        set_role(self.search, "invalid" if failure else "")
        self._search_problem.setText(str(failure or ""))
        self._search_problem.setVisible(bool(failure))

    def _on_page(self) -> None:
        if self.pages.currentWidget() is not self.view:
            self.enlarge_button.set_enlarged(True)
        self._summarise()

    def _on_advance(self) -> None:
        if not self.model.is_busy and self._wanted_line is not None:
            if (found := self.model.row_of(self._wanted_line)) is not None:
                self.view.go_to(found)
            self._wanted_line = None
        if not self._summary_timer.isActive():
            self._summary_timer.start(_SUMMARY_MS if self.model.is_busy or len(self.model.log) > 1000 else 0)

    def _summarise(self) -> None:
        log, page = self.model.log, self.pages.currentWidget()
        self.issues = log.issues.ranked()
        self.view.viewport().update()
        self.view.verticalScrollBar().update()
        if page is self.timeline:
            position = self.timeline.verticalScrollBar().value()
            self.timeline.present(*timeline_parts(log.timeline))
            self.timeline.verticalScrollBar().setValue(position)
        state = page, self._settings, [(issue, issue.role, issue.next_step, len(issue.nodes)) for issue in self.issues]
        if state == self._summarised:
            return
        self._summarised = state
        count = sum(issue.role not in (Role.HARMLESS, Role.RECOVERED) for issue in self.issues)
        self.pages.tabs.setTabText(1, f"Problems ({count:,})" if count else "Problems")
        if page is self.problems:
            self.problems.present(*issue_cards(self.issues, self._buttons_for))
        self._pin(log.issues.root if page is not self.problems else None)

    def _pin(self, root: Issue | None) -> None:
        self._pinned.setVisible(root is not None)
        while item := self._root_buttons.takeAt(0):
            item.widget().hide()
            item.widget().deleteLater()
        if root:
            self.root_cause.setText(root.message.title)
            self.root_cause.setToolTip(tooltip(f"{root.explanation} {root.next_step}"))
            explain = button("Explain", lambda: self.pages.setCurrentWidget(self.problems), "small")
            for widget in (explain, *self._buttons_for(root)):
                self._root_buttons.addWidget(widget)

    def _buttons_for(self, issue: Issue) -> list[QWidget]:
        buttons: list[QWidget] = [button("Show line", lambda: self.show_line(issue.line), "small")]
        nodes = self.view.nodes
        if labels := [node.label for name in issue.nodes if nodes and (node := nodes.node(name))]:
            buttons.append(button("Show node", lambda: self.node_clicked.emit(labels), "small"))
        if issue.step and self._settings:
            changed = issue.step.applied_to(self._settings, issue.message.code)
            if changed is None:
                buttons.append(button(issue.step.value, self.settings_requested.emit, "small"))
            elif changed != self._settings:
                buttons.append(button(issue.step.value, lambda: self.settings_changed.emit(changed), "small"))
        return buttons


def _write(path: Path, data: bytes) -> str:
    try:
        save_together({path: data})
    except Failure as failure:
        return str(failure)
    return f"Saved the log as {path}."
