"""Reads the lines of a log, as trtexec, onnx2trt, Python scripts and DeepStream write them."""

import functools
import io
import re
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from core.errors import Refused
from core.events import LogLine, Severity
from core.logs.stamps import TimedLine
from core.units import format_bytes

MAX_LOG_BYTES = 500 << 20
_LONGEST_LINE = 20_000  # a longer one is read as several

_ESCAPES = re.compile(r"(?:\x1b|\\x1b|\\033|\^\[|\ufffd)\[[0-9;?]{0,20}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")
_TYPOGRAPHY = str.maketrans("‘’“”–\u00a0", "''\"\"- ", "\ufeff\u200b")
_LEVELS = {
    Severity.VERBOSE: ("V", "X", "VERBOSE", "DEBUG"),
    Severity.INFO: ("I", "INFO"),
    Severity.WARNING: ("W", "WARN", "WARNING"),
    Severity.ERROR: ("E", "F", "!", "ERROR", "FATAL", "CRITICAL"),
}
_SEVERITY_OF = {word: severity for severity, words in _LEVELS.items() for word in words}
_WORD = r"(?:INTERNAL[ _])?(?:ERROR|WARNING|WARN|INFO|VERBOSE|DEBUG|FATAL|CRITICAL)"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?"
_PREFIX_PARTS = (
    rf"\[[\dT/ -]{{0,12}}{_CLOCK}[A-Z ]{{0,16}}\]",
    rf"\[ ?(?:TRT|TensorRT|[VIWEFX!]|{_WORD}) ?\]:?",
    rf"(?:\d{{4}}-\d\d-\d\d[ T]|[IWEF]\d{{4}} )?{_CLOCK}Z?:?(?: +\d+ +0x[0-9a-f]+| [IWEF](?= ))?",
    rf"{_WORD}(?::|(?= ))",
)
_PREFIX = re.compile(rf"(?:[ \t>*|-]{{0,24}}(?:{'|'.join(_PREFIX_PARTS)})){{0,6}}[ \t]*(?:- )?")
_TIME = re.compile(r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)")
_LEVEL = re.compile(r"(?<![A-Za-z])[A-Z!]+(?![A-Za-z])")
_SIGNS_OF_A_LOG = re.compile(rb"(?i)\[(TRT|TensorRT|[VIWE])\]|trtexec|nvinfer|onnx2trt|While parsing node|Traceback")


class Line(NamedTuple):
    severity: Severity | None  # None where the log does not say
    text: str
    time: float | None  # seconds since midnight
    prefix: str  # what stands before the text in a saved log


def parse_line(raw: str) -> Line:
    raw = raw.rstrip()
    if not raw.isprintable() or "033[" in raw or "1b[" in raw or "^[" in raw or not raw.isascii():
        raw = _ESCAPES.sub("", raw).translate(_TYPOGRAPHY)
    end = match.end() if (match := _PREFIX.match(raw)) else 0
    severity, seconds = _read_prefix(prefix := raw[:end])
    return Line(severity, raw[end:], seconds, prefix)


def read_events(events: Iterable[LogLine], now: float) -> Iterator[Line]:
    """A job's messages. `now` is for those with no time of their own."""
    for event in events:
        arrived = event.arrived if isinstance(event, TimedLine) else now
        seconds, stamp = _stamp(round(arrived, 2)) if arrived else (None, "")
        prefix = f"{stamp}[{'VIWE'[event.severity]}] "
        for text in event.text.splitlines():
            yield Line(event.severity, _ESCAPES.sub("", text) if "\x1b" in text else text, seconds, prefix)


def read_text(text: str) -> Iterator[Line]:
    return _read(io.StringIO(text, newline=None), "The text")


def read_file(path: Path) -> Iterator[Line]:
    """`-` is standard input. Any Failure comes while iterating."""
    is_piped = str(path) == "-"
    try:
        if not is_piped and path.stat().st_size > MAX_LOG_BYTES:
            raise _too_long(path.name)
        source = sys.stdin.fileno() if is_piped else path
        with open(source, encoding="utf-8-sig", errors="replace", closefd=not is_piped) as file:
            yield from _read(file, "The input" if is_piped else path.name)
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.", "Check the path.") from error


def looks_like_log(path: Path) -> bool:
    """By its name, or by its first few lines."""
    if not path.is_file():
        return False
    if path.suffix.lower() == ".log":
        return True
    try:
        with path.open("rb") as file:
            start = file.read(16_384)
    except OSError:
        return False
    return b"\0" not in start and not start.startswith(b"\x08") and _SIGNS_OF_A_LOG.search(start) is not None


def _read(file: IO[str], name: str) -> Iterator[Line]:
    size = 0
    while raw := file.readline(_LONGEST_LINE):
        if not size and (raw.count("\0") > 1 or raw.startswith(("\x08", "\ufffd\ufffd"))):
            raise Refused(f"{name} is not a log in UTF-8 text.", "Choose the log, or save it as UTF-8.")
        size += len(raw)
        if size > MAX_LOG_BYTES:
            raise _too_long(name)
        yield parse_line(raw)
    if not size:
        raise Refused(f"{name} is empty.", "TensorRT writes errors to stderr, so capture them with 2>&1.")


def _too_long(name: str) -> Refused:
    return Refused(f"{name} is longer than {format_bytes(MAX_LOG_BYTES)}.", "Keep its end, with tail -n 1000000.")


@functools.lru_cache(maxsize=64)
def _read_prefix(prefix: str) -> tuple[Severity | None, float | None]:
    severity = next((_SEVERITY_OF[word] for word in _LEVEL.findall(prefix) if word in _SEVERITY_OF), None)
    clock = _TIME.search(prefix)
    return severity, int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", ".")) if clock else None


@functools.lru_cache(maxsize=4)
def _stamp(moment: float) -> tuple[float, str]:
    local, hundredths = time.localtime(moment), round(moment % 1 * 100)
    seconds = local.tm_hour * 3600 + local.tm_min * 60 + local.tm_sec + hundredths / 100
    return seconds, time.strftime(f"[%Y-%m-%d %H:%M:%S.{hundredths:02}] ", local)
