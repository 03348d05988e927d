"""Text and progress on the terminal."""

import re
import sys
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar
from rich.prompt import Confirm
from rich.text import Text

from core.events import Event, LogLine, Progress, Severity, ShapesChosen, StageStarted

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_SEVERITY_STYLES = {Severity.VERBOSE: "dim", Severity.INFO: "", Severity.WARNING: "yellow", Severity.ERROR: "red"}


def plain(text: object, style: str = "") -> Text:
    """Names come from users' files, so they must reach the terminal as neither markup nor escape codes."""
    return Text(_CONTROL.sub("\ufffd", str(text)), style)


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000  # a pipe gets whole lines, for grep
    return console


def confirm(question: str) -> bool:
    """False where there is nobody to ask."""
    console = make_console(stderr=True)
    return console.is_terminal and sys.stdin.isatty() and Confirm.ask(plain(question), console=console)


class ProgressDisplay:
    """Consumes a job's events: a live bar on a terminal, a line for each stage elsewhere."""

    def __init__(self, verbose: bool) -> None:
        self._console = make_console(stderr=True)
        self._verbose = verbose
        self._task: TaskID | None = None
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

    def __call__(self, event: Event) -> None:
        match event:
            case StageStarted():
                self._start(str(event))
            case Progress(fraction, detail) if self._task is not None:
                self._bar.update(self._task, total=1, completed=min(fraction, 0.999), detail=plain(detail[:50]).plain)
            case LogLine(severity, text) if self._verbose:
                self._console.print(plain(text, _SEVERITY_STYLES[severity]), soft_wrap=True)
            case ShapesChosen(ranges):
                for item in ranges:
                    if item.guess:
                        self._console.print(plain(f"Guessed {item.name}: {item}. Use --shape to change it.", "yellow"))

    def _start(self, activity: str) -> None:
        if self._task is not None:
            self._bar.remove_task(self._task)
        self._task = self._bar.add_task(activity, total=None, detail="")
        if not self._console.is_terminal:
            self._console.print(f"{activity}...")
