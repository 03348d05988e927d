"""The thread that drives a job and hands its events to the window."""

import collections
import itertools
import time
from typing import Any

from PySide6.QtCore import QObject, QThread, QTimer, Signal

from core.errors import as_failure
from core.events import Event, LogLine, Outlined
from core.job import Job
from core.logs.stamps import stamped

_DELIVERY_MS = 30
_EVENTS_PER_DELIVERY = 5000
_EVENTS_PER_PAUSE = 25


class Worker(QThread):
    """Events are delivered in batches: a signal for each line of a verbose log would freeze the window."""

    logged = Signal(list)
    reported = Signal(object)  # any other event
    ended = Signal(object)  # the task's result, or a Failure

    def __init__(self, job: Job, parent: QObject) -> None:
        super().__init__(parent)
        self._job = job
        self._events: collections.deque[Event] = collections.deque()
        self._received = itertools.count(1)
        self._outcome: Any = None
        self._timer = QTimer(self)
        self._timer.setInterval(_DELIVERY_MS)
        self._timer.timeout.connect(self._deliver)

    def begin(self) -> None:
        self._timer.start()
        self.start()

    def cancel(self) -> None:
        self._job.cancel()

    def abandon(self) -> None:
        """Stops the job, and delivers nothing more."""
        self._timer.stop()
        self._job.cancel()
        self.wait()
        self.deleteLater()

    def run(self) -> None:
        try:
            self._outcome = self._job.run(self._receive)
        except Exception as error:
            self._outcome = as_failure(error)

    def _receive(self, event: Event) -> None:
        if isinstance(event, LogLine):
            event = stamped(event)
        elif isinstance(event, Outlined):
            _ = event.outline.index, event.outline.operator_counts  # too slow for the window's thread
        self._events.append(event)
        if not next(self._received) % _EVENTS_PER_PAUSE:
            time.sleep(0.0001)  # or each of Qt's many calls into Python would wait 5 ms for the interpreter

    def _deliver(self) -> None:
        is_over = self.isFinished()
        batch = [self._events.popleft() for _ in range(min(len(self._events), _EVENTS_PER_DELIVERY))]
        for are_lines, events in itertools.groupby(batch, lambda event: isinstance(event, LogLine)):
            if are_lines:
                self.logged.emit(list(events))
            else:
                for event in events:
                    self.reported.emit(event)
        if is_over and not self._events:
            self._timer.stop()
            self.ended.emit(self._outcome)
            self.deleteLater()
