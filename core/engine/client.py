"""Drives the runner process, on this machine or on a remote board."""

import contextlib
import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.board.facts import Board
from core.board.readings import Reading
from core.child import ChildDied
from core.engine.build_log import BuildLog
from core.engine.toolchain import Gpu, Toolchain
from core.errors import ConnectionLost, Failure, MissingRequirement, Refused, UsageError
from core.events import Emit, LogLine, Progress, Severity
from core.folders import RUNNER_PACKAGES, SETUP_COMMAND, cache_folder
from core.remote.station import RemoteStation
from core.runner.protocol import Message, RequestError
from core.runner.station import Station
from core.settings import Settings
from core.units import format_duration

# The seconds that the runner may go without a word and without working.
PATIENCE_VARIABLE = "ENGINESMITH_PATIENCE"

_PATIENCE_SECONDS = 180
_START_SECONDS = 120
_INSTALL = f"On a Jetson, run sudo apt install nvidia-jetpack. On a PC, run {SETUP_COMMAND}."


@dataclass(frozen=True)
class Written:
    path: Path


class RunnerClient:
    """One runner for a whole job. It starts in the background; if it dies, the next call starts another."""

    def __init__(self, settings: Settings, emit: Emit) -> None:
        self._settings = settings
        self._emit = emit
        self._where = f" on {settings.host}" if settings.host else ""
        self._remote = RemoteStation(settings.host, self._on_event, emit) if settings.host else None
        self._station = self._remote or Station(self._on_event, str(RUNNER_PACKAGES), str(cache_folder()))
        self._patience = _patience()
        self.log = BuildLog()
        self.readings: list[Reading] = []  # of the latest call
        self.board: Board | None = None  # once it is known, which it may be even if TensorRT does not start
        self._starter = ThreadPoolExecutor(1)
        self._first_start = self._starter.submit(self._start)

    @property
    def toolchain(self) -> Toolchain:
        """Raises a Failure if TensorRT is missing or does not start."""
        return self._first_start.result()

    def call(self, command: str, timeout: float | None = None, **arguments: Any) -> Any:
        """Raises RequestError if the command failed and ChildDied if the runner did.

        Trouble with the machine itself, such as a full disk or a lost connection, is a Failure.
        An argument that is a Path is a file that the runner reads, and one that is `Written` a file that it makes.
        """
        name = self.toolchain.name
        if self._remote and command != "parse":
            self._remote.claim()
        if not self._station.is_running():
            self._start()
        self.log, self.readings = BuildLog(), []
        files = {key: self._place(value) for key, value in arguments.items() if isinstance(value, Path | Written)}
        try:
            result = self._station.call(command, arguments | files, timeout, self._patience)
        except RequestError as error:
            if error.kind != "disk":
                raise
            raise MissingRequirement(
                f"The engine could not be written to the temporary folder{self._where}: {error.message}.",
                "Free some space, or set TMPDIR to a folder on a larger disk.",
            ) from error
        except ChildDied as death:
            if timeout or not death.timed_out:
                raise
            raise Refused(
                f"{name} hung while building: it said nothing for at least {format_duration(self._patience)}.",
                f"Try again. If the build is only very slow, set {PATIENCE_VARIABLE} to more seconds.",
            ) from death
        for value in arguments.values():
            if self._remote and isinstance(value, Written):
                self._remote.files.fetch(value.path)
        return result

    def reset(self) -> None:
        """Ends the runner, to get a fresh CUDA context. A remote board stays connected and keeps the job's files."""
        with contextlib.suppress(ConnectionLost):  # the next call reports it
            self._station.stop()

    def close(self) -> None:
        if not self._first_start.done():
            self._station.interrupt()
        self._starter.shutdown()
        self._station.close()

    def _place(self, file: Path | Written) -> str:
        if isinstance(file, Written):
            return self._remote.files.place_of(file.path) if self._remote else str(file.path)
        return self._remote.files.send(file) if self._remote else str(file)

    @functools.cached_property
    def _installation(self) -> Message:
        try:
            return self._station.locate(self._settings.python)
        except RequestError as error:
            if error.kind == "no-python":
                cause = f"There is no Python at {error.message}{self._where}."
                raise UsageError(cause, "Give --python the path of a Python program.") from error
            cause = f"TensorRT is not installed for {error.message}{self._where}."
            raise MissingRequirement(cause, _INSTALL) from error

    def _start(self) -> Toolchain:
        if self.board is None:
            found = self._station.describe()
            self.board = Board(power_modes=tuple(map(tuple, found.pop("power_modes"))), **found)
        python = self._installation["python"]
        plugins = [self._place(path.absolute()) for path in self._settings.plugins]
        try:
            request = self._station.launch(python) | {"module": self._installation["module"], "plugins": plugins}
            facts = self._station.call("start", request, _START_SECONDS, self._patience)
        except RequestError as error:
            if error.kind == "plugin":
                raise UsageError(
                    f"A plugin library did not load{self._where}: {error.message}.",
                    "Build it for that machine and its TensorRT.",
                ) from error
            raise self._broken(python, error.message) from error
        except ChildDied as death:
            raise self._broken(python, "it hung" if death.timed_out else str(death), death.last_output) from death
        gpu = facts.pop("gpu")
        known = {name: value for name, value in facts.items() if name in Toolchain.__dataclass_fields__}
        host = self._settings.host or ""
        return Toolchain(python=python, gpu=Gpu(**gpu) if gpu else None, host=host, board=self.board, **known)

    def _broken(self, python: str, reason: str, details: Sequence[str] = ()) -> Failure:
        next_step = "Run sudo apt install nvidia-l4t-dla-compiler." if "nvdla" in reason else _INSTALL
        cause = f"TensorRT is installed for {python}{self._where} but does not start: {reason}."
        return MissingRequirement(cause, next_step, details)

    def _on_event(self, message: Message) -> None:
        if message["event"] == "reading":
            reading = Reading(**message["reading"])
            self.readings.append(reading)
            self._emit(reading)
        elif message["event"] == "output":
            self._emit(LogLine(Severity.INFO, message["text"]))
        elif message["event"] == "progress":
            self.log.reports_progress = True
            self._emit(Progress(message["fraction"], message["detail"]))
        else:
            self._emit(LogLine(Severity[message["severity"].upper()], message["text"]))
            if progress := self.log.follow(message["text"]):
                self._emit(progress)


def probe_toolchain(settings: Settings, emit: Emit) -> Toolchain:
    with contextlib.closing(RunnerClient(settings, emit)) as runner:
        return runner.toolchain


def _patience() -> int:
    text = os.environ.get(PATIENCE_VARIABLE) or str(_PATIENCE_SECONDS)
    if not text.isdecimal() or not int(text):
        raise UsageError(f"{PATIENCE_VARIABLE} must be a whole number of seconds, not '{text}'.")
    return int(text)
