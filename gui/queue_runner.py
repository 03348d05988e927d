"""Works through a queue: one job on each machine, and the machines side by side."""

from PySide6.QtCore import QObject, Signal

from core.batch.jobs import BuildJob
from core.batch.outcomes import Outcome
from core.batch.queue import Queue, Run
from core.events import Event, Progress, StageStarted
from core.settings import Settings
from gui.job_slot import JobSlot


class QueueRunner(QObject):
    changed = Signal()
    run_ended = Signal()
    finished = Signal()  # nothing waits any more; not sent after `cancel`

    def __init__(self, queue: Queue, parent: QObject) -> None:
        super().__init__(parent)
        self._queue = queue
        self._slots: dict[Run, JobSlot] = {}
        self._goes_on = False

    @property
    def is_busy(self) -> bool:
        return any(slot.is_busy for slot in self._slots.values())

    def start(self) -> None:
        self._goes_on = True
        self.advance()

    def advance(self) -> None:
        """Starts whatever can start, if the queue is running."""
        while self._goes_on and (following := self._queue.start_next()):
            self._start(*following)
        self.changed.emit()
        if self._goes_on and not self._slots:
            self._goes_on = False
            self.finished.emit()

    def cancel(self) -> None:
        self._goes_on = False
        for slot in self._slots.values():
            slot.cancel()

    def skip(self, run: Run) -> None:
        if run in self._slots:
            self._slots[run].cancel()

    def _start(self, run: Run, settings: Settings) -> None:
        job, stage = BuildJob(run.model, settings), run.activity

        def follow(event: Event) -> None:
            nonlocal stage
            if isinstance(event, StageStarted):
                run.activity = stage = str(event)
            elif isinstance(event, Progress):
                detail = f"{event.fraction:.0%}" if event.fraction else event.detail
                run.activity = ", ".join(filter(None, (stage, detail)))
            self.changed.emit()

        def end(outcome: Outcome) -> None:
            run.activity, run.outcome, run.entry = "", outcome, job.entry
            self._slots.pop(run).deleteLater()
            self.run_ended.emit()
            self.advance()

        self._slots[run] = slot = JobSlot(self)
        slot.reported.connect(follow)
        slot.start(job, end)
