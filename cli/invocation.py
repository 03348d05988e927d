"""What every command is given to run its task and show the result, and how its outcome becomes an exit code."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from rich.text import Text

from cli import reports
from cli.options import settings_from
from cli.terminal import ProgressDisplay, confirm, make_console
from core.errors import ExitCode, Failure, as_failure
from core.job import run_task
from core.json_text import to_json
from core.tensorflow.environment import TensorFlowMissing, install

# The exit code, and the fields of the JSON document.
Outcome = tuple[ExitCode, dict[str, Any]]


class Invocation:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.settings = settings_from(arguments)

    def run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """Calls the task with `arguments` and then `emit`, showing its progress."""
        try:
            return self._run_once(task, *arguments)
        except TensorFlowMissing as missing:
            agreed = getattr(self.arguments, "install_tensorflow", False)
            if not (agreed or confirm(f"{missing.cause} Install them now?")):
                raise
        self._run_once(install)
        return self._run_once(task, *arguments)

    def show(self, report: reports.Report) -> None:
        if not self.arguments.json:
            console = make_console()
            for part in report:
                console.print(part, soft_wrap=isinstance(part, Text))

    def report_failure(self, failure: Failure) -> dict[str, Any]:
        console = make_console(stderr=True)
        for part in reports.failure_report(failure):
            console.print(part)
        return {name: getattr(failure, name) for name in ("cause", "next_step", "details", "nodes")}

    def _run_once(self, task: Callable[..., Any], *arguments: Any) -> Any:
        with ProgressDisplay(self.arguments.verbose) as display:
            return run_task(task, *arguments, emit=display)


def run_command(arguments: argparse.Namespace) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup must keep working
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII locale cannot print every name
    invocation = Invocation(arguments)
    try:
        code, fields = arguments.run(invocation)
    except (Exception, KeyboardInterrupt) as error:
        failure = as_failure(error)
        code, fields = failure.exit_code, {"error": invocation.report_failure(failure)}
    if arguments.json:
        try:
            print(to_json({"exit_code": code, "error": None} | fields), flush=True)
        except BrokenPipeError:  # as under `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return int(code)
