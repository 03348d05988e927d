"""The list of past builds, and the page that reopens one."""

import time
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QMessageBox

from core.batch.devices import device_name
from core.batch.jobs import LocalJob
from core.batch.outcomes import Outcome
from core.batch.queue import distinct_names
from core.errors import Failure, as_failure
from core.results import Conversion
from core.stored import history
from core.stored.history import Entry, PastBuild
from core.units import count_of
from gui import report_views
from gui.context import Context
from gui.export_dialog import ExportDialog
from gui.job_slot import JobSlot
from gui.pages.job_page import JobPage
from gui.pages.page import Page
from gui.pages.table import BuildTable
from gui.result_view import result_sections
from gui.widgets import Part, button, column, frame, paragraph, search_box, warning


class HistoryPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "History")
        self.entries: list[Entry] = []
        self.jobs = JobSlot(self)
        self.table = BuildTable({"When": 150, "Model": 300, "Device": 140})
        self.table.itemActivated.connect(self.open_selected)
        self.table.itemSelectionChanged.connect(self._update_buttons)
        self.search = search_box("Search the history")
        self.search.setFixedWidth(220)
        self.search.textChanged.connect(self._filter)
        self.problem = paragraph(role="warning")
        self.clear_button = button("Clear…", self._ask_to_clear)
        self.remove_button = button("Remove", self.remove_selected)
        self.open_button = button("Open result", self.open_selected, "primary")
        buttons = [self.search, self.clear_button, self.remove_button, self.open_button]
        self.lay_out(buttons, frame(column(self.problem, self.table), "card"))
        self.problem.hide()
        context.history_changed.connect(self.load)

    def load(self) -> None:
        self.jobs.start(LocalJob(history.read_entries), self._show)

    def open_selected(self) -> None:
        for entry in self._selected()[:1]:
            self.context.page_wanted.emit(ResultPage(self.context, entry))

    def remove_selected(self) -> None:
        self._remove([entry.key for entry in self._selected()])

    def _ask_to_clear(self) -> None:
        question = "Remove every result and log from the history? The engines stay where they are."
        if QMessageBox.question(self, "Enginesmith", question) == QMessageBox.StandardButton.Yes:
            self._remove(None)

    def _remove(self, keys: list[str] | None) -> None:
        try:
            history.remove_entries(keys)
        except OSError as error:
            self.context.announced.emit(str(as_failure(error)))
        self.table.clearSelection()
        self.load()

    def _selected(self) -> list[Entry]:
        return [self.entries[row] for row in self.table.selected_rows if not self.table.topLevelItem(row).isHidden()]

    def _show(self, outcome: Any) -> None:
        chosen = self._selected()
        self.entries, problems = ([], [str(outcome)]) if isinstance(outcome, Failure) else outcome
        names = distinct_names(entry.model for entry in self.entries)
        self.table.fill([([_when(e), names[e.model], device_name(e.host)], e.brief) for e in self.entries])
        self.table.clearSelection()
        self.table.select_row(next((row for row, entry in enumerate(self.entries) if entry in chosen), 0))
        kept = f"{count_of(len(self.entries), 'build')}. The last {history.MOST_ENTRIES} are kept, with their logs."
        self.subtitle.setText(kept if self.entries else "Each build will be listed here, with its result and log.")
        self.problem.setText(f"⚠ {count_of(len(problems), 'build')} cannot be shown. {problems[0]}" if problems else "")
        self.problem.setVisible(bool(problems))
        self.clear_button.setEnabled(bool(self.entries or problems))
        self._filter()

    def _filter(self) -> None:
        wanted = self.search.text().strip().casefold()
        for row, entry in enumerate(self.entries):
            text = f"{_when(entry)} {entry.model} {device_name(entry.host)} {entry.brief.state} {entry.brief.detail}"
            self.table.topLevelItem(row).setHidden(wanted not in text.casefold())
        self._update_buttons()

    def _update_buttons(self) -> None:
        rows = self.table.selected_rows
        for widget in (self.remove_button, self.open_button):
            widget.setEnabled(any(not self.table.topLevelItem(row).isHidden() for row in rows))


class ResultPage(JobPage):
    def __init__(self, context: Context, entry: Entry) -> None:
        super().__init__(context, f"{entry.model.name}, {_when(entry)}", entry.model)
        self.entry = entry
        self.subtitle.setText(f"From the history · {device_name(entry.host)} · {entry.model}")
        self.export_button = button("Export…", self.export)
        self.reopen_button = button("Open with these settings", self.reopen, "primary")
        self.lay_out([self.export_button, self.reopen_button, self.cancel_button], self.panel_over_log())
        self.update_buttons()

    @property
    def key(self) -> Any:
        return self.entry.key

    @property
    def engine(self) -> Path | None:
        past = self.outcome
        is_intact = isinstance(past, PastBuild) and isinstance(past.outcome, Conversion) and not past.engine_problem
        return past.outcome.engine if is_intact else None

    def load(self) -> None:
        self.log_pane.clear()
        self.start(LocalJob(history.replay, self.entry.key), ())

    def export(self) -> None:
        if self.engine:
            ExportDialog(self, self.engine).open()

    def reopen(self) -> None:
        self.context.model_wanted.emit(self.entry.model, self.outcome.settings)

    def show_outcome(self) -> None:
        past = self.outcome
        if isinstance(past, PastBuild):
            self.panel.present(*[warning(past.engine_problem)] * bool(past.engine_problem), *sections_of(past.outcome))
        else:
            self.panel.present(report_views.failure_banner(past, "This result cannot be shown", None))

    def update_buttons(self) -> None:
        super().update_buttons()
        self.export_button.setVisible(self.engine is not None)
        self.reopen_button.setVisible(isinstance(self.outcome, PastBuild))


def sections_of(outcome: Outcome) -> list[Part]:
    if isinstance(outcome, Failure):
        return [report_views.failure_banner(outcome, "No engine was built", None)]
    return result_sections(outcome)


def _when(entry: Entry) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.finished % 2**33))
