"""Reports memory, GPU load, temperature and power from a thread, while TensorRT works in another."""

import contextlib
import subprocess
import threading
import time
from typing import IO, Callable, Iterator, List, Optional, cast

from .board import find_tool, memory_info
from .janitor import Janitor
from .nvml import Nvml
from .protocol import READING, Message
from .tegrastats import parse_line

INTERVAL_SECONDS = 0.25


class Sensors:
    """tegrastats starts at once, since a process that holds TensorRT may be too large to fork on a small board."""

    def __init__(self, notify: Callable[[Message], None]) -> None:
        self._notify = notify
        self._wanted = threading.Event()
        self._taken: List[Message] = []
        self._tegrastats = self._start_tegrastats()
        threading.Thread(target=self._report, daemon=True).start()

    @contextlib.contextmanager
    def reporting(self) -> Iterator[List[Message]]:
        """Gives the list that the readings are added to."""
        self._taken = []
        self._wanted.set()
        try:
            yield self._taken
        finally:
            self._wanted.clear()

    def _start_tegrastats(self) -> Optional[IO[bytes]]:
        tool, quiet = find_tool("/usr/bin/tegrastats"), subprocess.DEVNULL
        if not tool:
            return None
        command = [tool, "--interval", str(round(INTERVAL_SECONDS * 1000))]
        try:
            self._process = subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet)
        except OSError:
            return None
        self._janitor = Janitor("kill -9 {}".format(self._process.pid))
        return cast(IO[bytes], self._process.stdout)

    def _report(self) -> None:
        for reading in self._readings():
            if self._wanted.is_set():
                reading["time"] = time.monotonic()
                self._taken.append(reading)
                self._notify({"event": READING, "reading": reading})

    def _readings(self) -> Iterator[Message]:
        if self._tegrastats:
            yield from filter(None, (parse_line(line.decode(errors="replace")) for line in self._tegrastats))
            self._janitor.close()
        self._wanted.wait()
        try:
            gpu: Optional[Nvml] = Nvml()
        except (OSError, AttributeError):
            gpu = None
        while self._wanted.wait():
            memory = memory_info()
            host = {
                "memory_bytes": memory["MemTotal"],
                "memory_used_bytes": memory["MemTotal"] - memory["MemAvailable"],
            }
            yield dict(host, **(gpu.read() if gpu else {}))
            time.sleep(INTERVAL_SECONDS)
