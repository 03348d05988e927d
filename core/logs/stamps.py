"""A job's lines carry no time, so they are stamped where they arrive."""

import time
from dataclasses import dataclass

from core.events import LogLine


@dataclass(frozen=True, slots=True)
class TimedLine(LogLine):
    arrived: float | None = None  # None in a stored log that has no times


def stamped(line: LogLine) -> TimedLine:
    return line if isinstance(line, TimedLine) else TimedLine(line.severity, line.text, time.time())
