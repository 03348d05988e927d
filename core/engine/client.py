"""Drives the runner process."""

import functools
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.child import Child, ChildDied
from core.engine.build_log import BuildLog
from core.engine.toolchain import Gpu, Toolchain
from core.errors import MissingRequirement, UsageError
from core.events import Emit, LogLine, Progress, Severity
from core.folders import RUNNER_PACKAGES, cache_folder
from core.runner.locate import Installation, candidate_pythons, find_installation
from core.runner.protocol import Message, RequestError
from core.settings import Settings

_START_SECONDS = 120
_INSTALL = "On a Jetson, run sudo apt install nvidia-jetpack. On a PC, run scripts/setup."


@dataclass(frozen=True)
class Written:
    path: Path


class RunnerClient:
    """One runner for a whole job. It starts in the background; if it dies, the next call starts another."""

    def __init__(self, settings: Settings, emit: Emit) -> None:
        self._python = settings.python
        self._plugins = [str(path.absolute()) for path in settings.plugins]
        self._emit = emit
        self._child: Child | None = None
        self.log = BuildLog()
        self._starter = ThreadPoolExecutor(1)
        self._first_start = self._starter.submit(self._start)

    @property
    def toolchain(self) -> Toolchain:
        """Raises a Failure if TensorRT is missing or does not start."""
        return self._first_start.result()[1]

    def call(self, command: str, timeout: float | None = None, **arguments: Any) -> Any:
        """Raises RequestError if the command failed and ChildDied if the runner did.

        An argument that is a Path is a file that the runner reads, and one that is `Written` a file that it makes.
        """
        self._first_start.result()
        child = self._child if self._child and self._child.alive else self._start()[0]
        self.log = BuildLog()
        files = {
            name: str(value.path if isinstance(value, Written) else value)
            for name, value in arguments.items()
            if isinstance(value, Path | Written)
        }
        return child.call(command, arguments | files, self._on_event, timeout)

    def close(self) -> None:
        """Also the way to get a fresh CUDA context after a fault on the GPU."""
        if starting := self._child:
            starting.kill()
        self._starter.shutdown()
        self._discard_child()

    def _discard_child(self) -> None:
        if self._child:
            self._child.close()
            self._child = None

    @functools.cached_property
    def _installation(self) -> Installation:
        return _locate(self._python)

    def _start(self) -> tuple[Child, Toolchain]:
        self._discard_child()
        python, module = self._installation
        child = self._child = Child(python, "core.runner", lambda text: self._emit(LogLine(Severity.INFO, text)))
        request = {
            "module": module,
            "packages": str(RUNNER_PACKAGES),
            "plugins": self._plugins,
            "cache": str(cache_folder()),
        }
        try:
            facts = child.call("start", request, self._on_event, _START_SECONDS)
        except RequestError as error:
            if error.kind == "plugin":
                raise UsageError(
                    f"A plugin library did not load: {error.message}.", "Build it for this machine and this TensorRT."
                ) from error
            raise _broken(python, error.message) from error
        except ChildDied as death:
            raise _broken(python, "it hung" if death.timed_out else str(death), death.last_output) from death
        gpu = facts.pop("gpu")
        known = {name: value for name, value in facts.items() if name in Toolchain.__dataclass_fields__}
        return child, Toolchain(python=python, gpu=Gpu(**gpu) if gpu else None, **known)

    def _on_event(self, message: Message) -> None:
        if message["event"] == "progress":
            self.log.reports_progress = True
            self._emit(Progress(message["fraction"], message["detail"]))
            return
        self._emit(LogLine(Severity[message["severity"].upper()], message["text"]))
        if progress := self.log.follow(message["text"]):
            self._emit(progress)


def probe_toolchain(settings: Settings, emit: Emit) -> Toolchain:
    runner = RunnerClient(settings, emit)
    try:
        return runner.toolchain
    finally:
        runner.close()


def _locate(python: str | None) -> Installation:
    pythons = candidate_pythons()
    if python:
        found = shutil.which(os.path.expanduser(python))
        if not found:
            raise UsageError(f"There is no Python at {python}.", "Give --python the path of a Python program.")
        pythons = [os.path.abspath(found)]
    installation = find_installation(pythons)
    if not installation:
        raise MissingRequirement(f"TensorRT is not installed for {' or '.join(pythons)}.", _INSTALL)
    return installation


def _broken(python: str, reason: str, details: Sequence[str] = ()) -> MissingRequirement:
    next_step = "Run sudo apt install nvidia-l4t-dla-compiler." if "nvdla" in reason else _INSTALL
    return MissingRequirement(f"TensorRT is installed for {python} but does not start: {reason}.", next_step, details)
