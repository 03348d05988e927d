"""Things that are worth keeping between runs, but can always be made again."""

import contextlib
import hashlib
import os
import re
import tempfile
from pathlib import Path

from core.folders import cache_folder

_DIGEST_BYTES = 32


def key_of(*parts: bytes | str) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode(errors="surrogateescape") if isinstance(part, str) else part).digest())
    return digest.hexdigest()


class Shelf:
    """One folder of the cache. What was used least lately goes first.

    An entry appears whole and carries its own checksum, so damage or a second instance costs time and nothing else.
    """

    def __init__(self, name: str, max_bytes: int) -> None:
        self._name = name
        self._max_bytes = max_bytes

    def has_room_for(self, size: int) -> bool:
        return size <= self._max_bytes // 4

    def read(self, key: str) -> bytes | None:
        if not re.fullmatch(r"[0-9a-f]{64}", key):  # a key may come from an engine record
            return None
        try:
            with (self._folder / key).open("rb") as file:
                digest, data = file.read(_DIGEST_BYTES), file.read()
                os.utime(file.fileno())
        except OSError:
            return None
        return data if hashlib.sha256(data).digest() == digest else None

    def write(self, key: str, data: bytes) -> None:
        if not self.has_room_for(len(data)):
            return
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(dir=self._folder)
            try:
                with open(descriptor, "wb") as file:
                    file.writelines([hashlib.sha256(data).digest(), data])
                os.replace(partial, self._folder / key)
            finally:
                Path(partial).unlink(missing_ok=True)
            self._trim()

    @property
    def _folder(self) -> Path:
        return cache_folder() / self._name

    def _trim(self) -> None:
        used = 0
        for entry in sorted(os.scandir(self._folder), key=lambda entry: -entry.stat().st_mtime):
            used += max(entry.stat().st_size, 4096)
            if used > self._max_bytes:
                os.unlink(entry)


ENGINES = Shelf("engines", 2 << 30)  # by their own SHA-256
FACTS = Shelf("facts", 64 << 20)  # JSON: earlier results, engines to refit, and the parser's answers
PICTURES = Shelf("pictures", 32 << 20)  # kept out of engine records, which users pass on
