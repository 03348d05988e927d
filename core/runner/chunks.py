"""Pieces of files that a board was sent, kept by their hash so that they need not be sent again."""

import contextlib
import hashlib
import os
import shutil
import time
from typing import Optional

CHUNK_BYTES = 4 << 20

_MAX_BYTES = 1 << 30
_MAX_SHARE_OF_DISK = 0.1
_MAX_AGE_SECONDS = 24 * 3600


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class ChunkCache:
    """A damaged or unwritable cache costs time and nothing else."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._room = 0.0
        self.prune()

    def get(self, digest: str) -> Optional[bytes]:
        path = os.path.join(self._folder, digest)
        try:
            with open(path, "rb") as file:
                data = file.read()
            os.utime(path)
        except OSError:
            return None
        return data if digest_of(data) == digest else None

    def put(self, data: bytes) -> None:
        if len(data) <= self._room:
            self._room -= len(data)
            with contextlib.suppress(OSError), open(os.path.join(self._folder, digest_of(data)), "wb") as file:
                file.write(data)

    def prune(self) -> None:
        """Keeps the most recently used pieces that fit, and none that is a day old."""
        with contextlib.suppress(OSError):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            self._room = room = min(_MAX_BYTES, shutil.disk_usage(self._folder).free * _MAX_SHARE_OF_DISK)
            for entry in sorted(os.scandir(self._folder), key=lambda entry: -entry.stat().st_mtime):
                room -= entry.stat().st_size
                if room < 0 or time.time() - entry.stat().st_mtime > _MAX_AGE_SECONDS:
                    os.remove(entry.path)
