"""Tells a process that hangs from one that is only slow."""

import os
import threading
from typing import Callable, Optional, Tuple

_BUSY_SHARE = 0.1  # of one core
_SILENCE_PER_PATIENCE = 40


class Watchdog(threading.Thread):
    """Calls `expire` after `timeout` seconds, or after `patience` seconds with neither a word nor any work.

    A process that works but says nothing gets forty times as long. Time is counted in ticks, so that hours spent
    suspended together with the process do not count.
    """

    def __init__(
        self, pid: int, timeout: Optional[float], patience: Optional[float], expire: Callable[[], None]
    ) -> None:
        super().__init__(daemon=True)
        self._pid = pid
        self._timeout = timeout or float("inf")
        self._patience = patience or float("inf")
        self._expire = expire
        self._silent = self._idle = 0.0
        self._dismissed = threading.Event()

    def heard(self) -> None:
        self._silent = self._idle = 0.0

    def dismiss(self) -> None:
        self._dismissed.set()

    def run(self) -> None:
        tick = min(1.0, self._timeout / 4, self._patience / 4)
        total, (_, cpu, faults) = 0.0, _activity(self._pid)
        while not self._dismissed.wait(tick):
            cpu_before, faults_before = cpu, faults
            state, cpu, faults = _activity(self._pid)
            # A board that swaps does little but wait for pages.
            works = state in ("R", "D") or cpu - cpu_before >= _BUSY_SHARE * tick or faults > faults_before
            total += tick
            self._silent += tick
            self._idle = 0.0 if works else self._idle + tick
            if total >= self._timeout or max(self._idle, self._silent / _SILENCE_PER_PATIENCE) >= self._patience:
                self._expire()
                return


def _activity(pid: int) -> Tuple[str, float, int]:
    """Its state, its CPU seconds with those of its finished children, and the pages that it has read from disk."""
    try:
        with open("/proc/{}/stat".format(pid), "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
        return fields[0].decode(), sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK"), int(fields[9])
    except (OSError, IndexError):
        return "", 0.0, 0
