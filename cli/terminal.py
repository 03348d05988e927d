"""Text and progress on the terminal."""

import re
import sys
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar
from rich.prompt import Confirm
from rich.text import Text

from core.events import Event, LogLine, Note, Progress, Severity, ShapesChosen, Stage, StageStarted
from core.remote.fleet import OnHost

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_LONG_STAGES = (Stage.BUILD, Stage.VERIFY)
_SEVERITY_STYLES = {Severity.VERBOSE: "dim", Severity.INFO: "", Severity.WARNING: "yellow", Severity.ERROR: "red"}


def plain(text: object, style: str = "") -> Text:
    """Names come from users' files, so they must reach the terminal as neither markup nor escape codes."""
    return Text(_CONTROL.sub("\ufffd", str(text)), style)


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000  # a pipe gets whole lines, for grep
    return console


def can_ask() -> bool:
    return make_console(stderr=True).is_terminal and sys.stdin.isatty()


def confirm(question: str) -> bool:
    """False where there is nobody to ask."""
    return can_ask() and Confirm.ask(plain(question), console=make_console(stderr=True))


class ProgressDisplay:
    """Consumes a job's events: a live bar for each host on a terminal, a line for each stage elsewhere."""

    def __init__(self, verbose: bool) -> None:
        self._console = make_console(stderr=True)
        self._verbose = verbose
        self._tasks: dict[str, TaskID] = {}
        self._warnings: dict[str, list[str]] = {}
        self._bar = ProgressBar(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            TimeElapsedColumn(),
            TextColumn("{task.fields[detail]}", "dim", markup=False),
            console=self._console,
            transient=True,
        )

    def __enter__(self) -> "ProgressDisplay":
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def __call__(self, event: Event | OnHost) -> None:
        if isinstance(event, OnHost):
            self._show(event.event, f"{event.host}: ")
        else:
            self._show(event, "")

    def _show(self, event: Event | None, prefix: str) -> None:
        def say(text: str, style: str = "") -> None:
            self._console.print(plain(prefix + text, style), soft_wrap=True)

        # A warning that comes before long work may be a reason to stop it. Later ones wait for the report.
        if isinstance(event, Progress) or (isinstance(event, StageStarted) and event.stage in _LONG_STAGES):
            for text in self._warnings.pop(prefix, ()):
                say(text, "yellow")
        match event:
            case None:
                self._end(prefix)
            case StageStarted():
                self._end(prefix)
                self._tasks[prefix] = self._bar.add_task(plain(f"{prefix}{event}").plain, total=None, detail="")
                if not self._console.is_terminal:
                    say(f"{event}...")
            case Progress(fraction, detail) if prefix in self._tasks:
                shown = plain(detail[:50]).plain
                self._bar.update(self._tasks[prefix], total=1, completed=min(fraction, 0.999), detail=shown)
            case Note(text, important=True):
                self._warnings.setdefault(prefix, []).append(text)
            case LogLine(severity, text) if self._verbose:
                say(text, _SEVERITY_STYLES[severity])
            case ShapesChosen(ranges):
                for item in ranges:
                    if item.guess:
                        say(f"Guessed {item.name}: {item}. Use --shape to change it.", "yellow")

    def _end(self, prefix: str) -> None:
        if prefix in self._tasks:
            self._bar.remove_task(self._tasks.pop(prefix))
