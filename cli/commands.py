"""Connects each command to its task in the core and its report."""

import argparse
import dataclasses
import io
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.text import Text

from cli import reports
from cli.arguments import settings_from
from cli.terminal import ProgressDisplay, confirm, make_console, plain
from core import doctor, engine_tasks, pipeline, survey
from core.engine.header import looks_like_engine
from core.errors import ExitCode, Failure, as_failure
from core.job import run_task
from core.record import to_json
from core.saving import engine_paths
from core.tensorflow.environment import TensorFlowMissing, install
from core.verify.verdict import Status

# The exit code, and the fields of the JSON document.
Outcome = tuple[ExitCode, dict[str, Any]]


class _Command:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._settings = settings_from(arguments)

    def convert(self) -> Outcome:
        models: list[Path] = self._arguments.models
        results, codes = [], []
        for model, output in zip(models, engine_paths(models, self._arguments.destination), strict=True):
            if len(models) > 1:
                self._show(iter([plain(f"\n{model}", "bold underline")]))
            result: dict[str, Any] = {"model": model, "engine": None, "record": None, "error": None}
            try:
                conversion = self._run(pipeline.convert, model, dataclasses.replace(self._settings, output=output))
            except Failure as failure:
                codes.append(failure.exit_code)
                result["error"] = self.report_failure(failure)
            else:
                codes.append(conversion.exit_code)
                result |= {"engine": conversion.engine, "record": conversion.record}
                self._show(reports.conversion_report(conversion))
            results.append(result | {"exit_code": codes[-1]})
            if codes[-1] is ExitCode.CANCELLED:
                break
        first_error = next((result["error"] for result in results if result["error"]), None)
        return max(codes), {"error": first_error, "results": results}

    def check(self) -> Outcome:
        found = self._run(survey.check_model, self._arguments.model, self._settings)
        self._show(reports.check_report(found.diagnosis))
        return ExitCode.REFUSED if found.diagnosis.blockers else ExitCode.DONE, {
            "ranges": found.ranges,
            "diagnosis": found.diagnosis,
        }

    def fix(self) -> Outcome:
        fixed = self._run(survey.fix_model, self._arguments.model, self._arguments.destination, self._settings)
        self._show(reports.fix_report(fixed))
        return ExitCode.DONE, vars(fixed)

    def inspect(self) -> Outcome:
        path = self._arguments.file
        if looks_like_engine(path):
            summary = engine_tasks.summarise_engine(path)
            self._show(reports.engine_report(summary))
            return ExitCode.DONE, {"engine": summary}
        outline = self._run(survey.outline_model, path)
        self._show(reports.model_report(outline))
        return ExitCode.DONE, {"model": outline.overview()}

    def verify(self) -> Outcome:
        verdict = self._run(engine_tasks.verify_engine, self._arguments.engine, self._arguments.model, self._settings)
        self._show(reports.verdict_report(verdict))
        codes = {Status.VERIFIED: ExitCode.DONE, Status.WRONG: ExitCode.WRONG, Status.NOT_RUN: ExitCode.REFUSED}
        return codes[verdict.status], {"verdict": verdict}

    def profile(self) -> Outcome:
        profile = self._run(engine_tasks.profile_engine, self._arguments.engine, self._settings)
        self._show(reports.profile_report(profile))
        return ExitCode.DONE, {"profile": profile}

    def doctor(self) -> Outcome:
        examination = self._run(doctor.examine_machine, self._settings.python)
        self._show(reports.doctor_report(examination))
        return examination.exit_code, {"checks": examination.checks, "toolchain": examination.toolchain}

    def report_failure(self, failure: Failure) -> dict[str, Any]:
        console = make_console(stderr=True)
        for part in reports.failure_report(failure):
            console.print(part)
        return {name: getattr(failure, name) for name in ("cause", "next_step", "details", "nodes")}

    def _run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._run_once(task, *arguments)
        except TensorFlowMissing as missing:
            if not (
                getattr(self._arguments, "install_tensorflow", False) or confirm(f"{missing.cause} Install them now?")
            ):
                raise
        self._run_once(install)
        return self._run_once(task, *arguments)

    def _run_once(self, task: Callable[..., Any], *arguments: Any) -> Any:
        with ProgressDisplay(self._arguments.verbose) as display:
            return run_task(task, *arguments, emit=display)

    def _show(self, report: reports.Report) -> None:
        if not self._arguments.json:
            console = make_console()
            for part in report:
                console.print(part, soft_wrap=isinstance(part, Text))


def run_command(arguments: argparse.Namespace) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup must keep working
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII locale cannot print every name
    command = _Command(arguments)
    try:
        code, fields = getattr(command, arguments.command)()
    except (Exception, KeyboardInterrupt) as error:
        failure = as_failure(error)
        code, fields = failure.exit_code, {"error": command.report_failure(failure)}
    if arguments.json:
        try:
            print(to_json({"exit_code": code, "error": None} | fields), flush=True)
        except BrokenPipeError:  # as under `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return int(code)
