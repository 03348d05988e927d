"""Reports memory, GPU load, temperature and power. It works beside the runner, where TensorRT cannot hold it up."""

import contextlib
import json
import subprocess
import sys
import threading
import time
from typing import IO, Callable, Iterator, List, Optional, Tuple, cast

from .board import find_tool
from .janitor import Janitor
from .process import code_command
from .protocol import Message
from .tegrastats import parse_line

INTERVAL_SECONDS = 0.25

_Parse = Callable[[str], Optional[Message]]


class Sensors:
    """Follows a program that prints a line for each reading, from the first use until `close`."""

    def __init__(self, notify: Callable[[Message], None]) -> None:
        self._notify = notify
        self._is_wanted = False
        self._started = contextlib.ExitStack()
        self._is_started = False

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        self._is_wanted = True
        if not self._is_started:
            self._is_started = True
            with contextlib.suppress(OSError):  # the work matters more than its charts
                self._start(*_program())
        try:
            yield
        finally:
            self._is_wanted = False

    def close(self) -> None:
        self._started.close()
        self._is_started = False

    def _start(self, command: List[str], parse: _Parse) -> None:
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet)
        threading.Thread(target=self._report, args=(cast(IO[bytes], process.stdout), parse), daemon=True).start()
        self._started.callback(process.wait)
        self._started.callback(process.kill)
        self._started.callback(Janitor("kill -9 {}".format(process.pid)).close)

    def _report(self, lines: IO[bytes], parse: _Parse) -> None:
        with lines:
            for line in lines:
                reading = parse(line.decode(errors="replace"))
                if reading and self._is_wanted:
                    self._notify({"event": "reading", "reading": dict(reading, time=time.monotonic())})


def _program() -> Tuple[List[str], _Parse]:
    tegrastats = find_tool("/usr/bin/tegrastats")
    if tegrastats:
        return [tegrastats, "--interval", str(round(INTERVAL_SECONDS * 1000))], parse_line
    code = "from core.runner.pc_sensors import report; report({})".format(INTERVAL_SECONDS)
    return code_command(sys.executable, code), lambda line: json.loads(line) if line.startswith("{") else None
