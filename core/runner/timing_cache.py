"""Keeps kernel timings between builds, in one file for each TensorRT version and GPU."""

import contextlib
import hashlib
import os
import re
import tempfile
from typing import Any

from .library import Library

_MAX_BYTES = 256 << 20
DIGEST_BYTES = 32


class TimingCache:
    """A damaged or unwritable cache costs time and nothing else."""

    def __init__(self, library: Library, config: Any) -> None:
        owner = "{}-{}".format(library.trt.__version__, library.gpu["name"] if library.gpu else "")
        self._path = os.path.join(library.cache_folder, "timings", re.sub(r"[^\w.]+", "-", owner) + ".timings")
        self._library = library
        self._config = config
        with library.expecting_errors():
            self._cache = self._read()
            if self._cache is None or not config.set_timing_cache(self._cache, False):
                self._cache = config.create_timing_cache(b"")
                config.set_timing_cache(self._cache, False)

    def save(self) -> None:
        cache = self._config.get_timing_cache()
        with self._library.expecting_errors():
            written_meanwhile = self._read()
            if written_meanwhile is not None:
                cache.combine(written_meanwhile, False)
        data = bytes(memoryview(cache.serialize()))
        with contextlib.suppress(OSError):
            if len(data) > _MAX_BYTES:
                os.remove(self._path)
                return
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with tempfile.TemporaryDirectory(dir=os.path.dirname(self._path)) as folder:
                with open(os.path.join(folder, "new"), "wb") as file:
                    file.write(hashlib.sha256(data).digest() + data)
                os.replace(file.name, self._path)

    def _read(self) -> Any:
        try:
            with open(self._path, "rb") as file:
                digest, data = file.read(DIGEST_BYTES), file.read()
        except OSError:
            return None
        return self._config.create_timing_cache(data) if hashlib.sha256(data).digest() == digest else None
