"""A place for one job at a time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

if TYPE_CHECKING:  # the empty window comes up without them
    from core.job import Job
    from gui.worker import Worker


class JobSlot(QObject):
    logged = Signal(list)
    reported = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._worker: Worker | None = None
        self._on_end: Callable[[Any], None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._worker is not None

    def start(self, job: "Job", on_end: Callable[[Any], None]) -> None:
        """In place of any job that is running. `on_end` gets its result, or a Failure."""
        from gui.worker import Worker

        self.stop()
        self._on_end = on_end
        self._worker = worker = Worker(job, self)
        worker.logged.connect(self.logged)
        worker.reported.connect(self.reported)
        worker.ended.connect(self._end)
        worker.begin()

    def cancel(self) -> None:
        if self._worker:
            self._worker.cancel()

    def stop(self) -> None:
        """Ends the job without delivering its outcome."""
        if self._worker:
            self._worker.abandon()
        self._worker = self._on_end = None

    def _end(self, outcome: Any) -> None:
        on_end, self._worker, self._on_end = self._on_end, None, None
        if on_end:
            on_end(outcome)


def stop_jobs_of(owner: QObject) -> None:
    slots: list[JobSlot] = list(owner.findChildren(JobSlot))
    for slot in slots:  # so that they wind down together
        slot.cancel()
    for slot in slots:
        slot.stop()
