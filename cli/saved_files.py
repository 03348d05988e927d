"""The outcome of a command that writes or removes files."""

from collections.abc import Sequence
from pathlib import Path

from cli import reports
from cli.invocation import Invocation, Outcome
from cli.terminal import plain
from core.errors import ExitCode


def report_files(call: Invocation, title: str, files: Sequence[Path], notes: Sequence[str]) -> Outcome:
    call.show(reports.table(([str(path)] for path in files), title))
    call.show(map(plain, notes))
    return ExitCode.DONE, {"files": files, "notes": notes}
