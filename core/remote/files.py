"""Keeps a board's copies of a job's files up to date."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.events import Emit, LogLine, Progress, Severity
from core.runner.chunks import CHUNK_BYTES, digest_of
from core.units import format_bytes

_WEIGHTS = "weights.bin"  # what a workbench's models refer to; it only ever grows


@dataclass
class _Copy:
    path: str  # on the board
    size: int = 0
    modified: int | None = None


class Mirror:
    def __init__(self, host: str, ask: Callable[..., Any], emit: Emit) -> None:
        self._host = host
        self._ask = ask
        self._emit = emit
        self._folders: dict[Path, int] = {}
        self._copies: dict[Path, _Copy] = {}

    def place_of(self, path: Path) -> str:
        """Files of one folder stay together. Names are kept to ASCII, since a board may have no locale."""
        if path not in self._copies:
            folder = self._folders.setdefault(path.parent, len(self._folders))
            plain = re.sub(r"[^A-Za-z0-9.]", "_", path.name)[-100:]
            name = plain if path.name == _WEIGHTS else f"{len(self._copies)}-{plain}"
            self._copies[path] = _Copy(self._ask("reserve", name=f"{folder}/{name}"))
        return self._copies[path].path

    def send(self, path: Path) -> str:
        """Returns its path on the board."""
        if path.suffix == ".onnx" and (weights := path.with_name(_WEIGHTS)).exists():
            self.send(weights)
        place = self.place_of(path)
        copy, now = self._copies[path], path.stat()
        if (copy.size, copy.modified) != (now.st_size, now.st_mtime_ns):
            self._upload(path, place, copy.size // CHUNK_BYTES if path.name == _WEIGHTS else 0)
            copy.size, copy.modified = now.st_size, now.st_mtime_ns
        return place

    def fetch(self, path: Path) -> None:
        """The board keeps its copy, so an engine is not sent back to be run."""
        copy = self._copies[path]
        for number in itertools.count():
            if (data := self._ask("read", path=copy.path, number=number)) is None:
                return
            with path.open("ab" if number else "wb") as file:
                file.write(data)
            if len(data) < CHUNK_BYTES:
                break
        copy.size, copy.modified = path.stat().st_size, path.stat().st_mtime_ns

    def _upload(self, path: Path, place: str, first: int) -> None:
        with path.open("rb") as file:
            file.seek(first * CHUNK_BYTES)
            digests = [digest_of(data) for data in iter(lambda: file.read(CHUNK_BYTES), b"")]
            missing, sent = self._ask("fill", path=place, first=first, digests=digests), 0
            for number in missing:
                if len(missing) > 1:
                    total = format_bytes(len(missing) * CHUNK_BYTES)
                    self._emit(Progress(0, f"sending to {self._host}: {format_bytes(sent)} of {total}"))
                file.seek(number * CHUNK_BYTES)
                self._ask("write", path=place, number=number, data=(data := file.read(CHUNK_BYTES)))
                sent += len(data)
        if sent:
            self._emit(LogLine(Severity.VERBOSE, f"Sent {sent:,} bytes of {path.name} to {self._host}"))
