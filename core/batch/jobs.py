"""The kinds of `Job` that the window runs besides the plain one."""

import collections
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from core.batch.outcomes import Outcome
from core.destinations import default_engine_path
from core.errors import Cancelled, as_failure
from core.events import Emit, Event, LogLine, Note, Severity, StageStarted
from core.job import Job
from core.logs.closing import closing_line
from core.logs.messages import TAKE_NOTE
from core.logs.stamps import stamped
from core.settings import Settings
from core.stored.history import Entry, add_entry

_MOST_LOG_LINES = 500_000


class LocalJob(Job):
    """A light task, which needs no process of its own. Cancelling takes effect when it next emits."""

    def __init__(self, task: Callable[..., Any], *arguments: Any) -> None:
        super().__init__("")
        self._task, self._arguments = task, arguments

    def run(self, emit: Emit) -> Any:
        def forward(event: Event) -> None:
            if self._cancelled:
                raise Cancelled("Cancelled.")
            emit(event)

        return self._task(*self._arguments, forward)


class MachineJob(Job):
    """Waits until nothing else is building or measuring on `host`."""

    def __init__(self, host: str | None, task: str, *arguments: Any) -> None:
        super().__init__("core.batch.turns:in_turn", host, task, *arguments)


class BuildJob(MachineJob):
    """A conversion that goes into the history, however it ends."""

    def __init__(self, model: Path, settings: Settings) -> None:
        output = settings.output or (default_engine_path(model, host=settings.host) if settings.host else None)
        super().__init__(settings.host, "core.pipeline:convert", model, dataclasses.replace(settings, output=output))
        self._model, self._settings = model, settings
        self.entry: Entry | None = None

    def run(self, emit: Emit) -> Outcome:
        log: collections.deque[LogLine] = collections.deque(maxlen=_MOST_LOG_LINES)

        def keep(event: Event) -> None:
            if line := log_line_of(event):
                log.append(stamped(line))
            emit(event)

        try:
            outcome = super().run(keep)
        except Exception as error:
            outcome = as_failure(error)
        if line := log_line_of(outcome):
            log.append(stamped(line))
        try:
            self.entry = add_entry(self._model, self._settings, outcome, log)
        except Exception as error:
            emit(Note(f"This build is not in the history. {as_failure(error).cause}", important=True))
        return outcome


def log_line_of(happening: object) -> LogLine | None:
    """What an event or outcome adds to a log."""
    match happening:
        case LogLine():
            return happening
        case StageStarted():
            return LogLine(Severity.INFO, f"{happening}…")
        case Note(text, important):
            return LogLine(Severity.WARNING, TAKE_NOTE + text) if important else LogLine(Severity.INFO, text)
    return closing_line(happening)
