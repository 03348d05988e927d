"""A page with a panel and a log, which follow its jobs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from core.batch.jobs import log_line_of
from core.board.readings import Reading
from core.events import Event, Progress, Stage, StageStarted
from core.job import Job
from gui.board_view import BoardView
from gui.context import Context
from gui.job_slot import JobSlot
from gui.log_pane import LogPane
from gui.pages.page import Page, Panel
from gui.progress_view import ProgressView
from gui.widgets import Part, button


class JobPage(Page):
    job_ended = Signal(object)

    def __init__(self, context: Context, title: str, path: Path) -> None:
        super().__init__(context, title, path)
        self.outcome: Any = None
        self.progress: ProgressView | None = None
        self.board: BoardView | None = None
        self.panel, self.log_pane = Panel(), LogPane()
        self.log_pane.announced.connect(context.announced)
        self.cancel_button = button("Cancel", self.cancel)
        self.cancel_button.setMinimumWidth(140)
        self.jobs = JobSlot(self)
        self.jobs.logged.connect(self.log_pane.append)
        self.jobs.reported.connect(self.on_event)

    @property
    def is_busy(self) -> bool:
        return self.jobs.is_busy

    def panel_over_log(self) -> QWidget:
        return self.context.splitter("log", Qt.Orientation.Vertical, {self.panel.on_card(): 450, self.log_pane: 135})

    def start(self, job: Job, stages: Sequence[Stage], *below: Part) -> None:
        self.outcome = None
        self.progress = ProgressView(stages)
        self.board = BoardView(self.context.toolchain)
        self.board.hide()
        self.panel.present(self.progress, self.board, *below)
        self.jobs.start(job, self._on_end)
        self.update_buttons()

    def cancel(self) -> None:
        if self.is_busy:
            self.cancel_button.setEnabled(False)
            self.jobs.cancel()

    def on_event(self, event: Event) -> None:
        self._log(event)
        if self.progress and isinstance(event, StageStarted):
            self.progress.start_stage(event)
        elif self.progress and isinstance(event, Progress):
            self.progress.advance(event)
        elif self.board and isinstance(event, Reading):
            self.board.add(event)
            self.board.show()

    def show_outcome(self) -> None:
        raise NotImplementedError

    def update_buttons(self) -> None:
        self.cancel_button.setVisible(self.is_busy)
        self.cancel_button.setEnabled(self.is_busy)

    def _on_end(self, outcome: Any) -> None:
        self.outcome, self.progress, self.board = outcome, None, None
        self._log(outcome)
        self.show_outcome()
        self.update_buttons()
        self.job_ended.emit(outcome)

    def _log(self, happening: object) -> None:
        if line := log_line_of(happening):
            self.log_pane.append([line])
