"""Notices that a model's files have changed since they were read."""

from collections.abc import Iterable
from pathlib import Path

from core.events import Note


class FileWatch:
    def __init__(self) -> None:
        self._stamps: dict[Path, tuple[int, ...] | None] = {}

    def add(self, paths: Iterable[Path]) -> None:
        self._stamps |= {path: _stamp(path) for path in paths}

    def notes(self) -> list[Note]:
        return [
            Note(f"{path.name} was {'changed' if now else 'removed'} during the job. This is the earlier model.", True)
            for path, before in self._stamps.items()
            if (now := _stamp(path)) != before
        ]


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
