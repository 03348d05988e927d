"""Puts results in place whole or not at all."""

import contextlib
import fcntl
import glob
import os
import shutil
import signal
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from core.errors import MissingRequirement
from core.runner.janitor import Janitor

_PARTIAL = ".partial"
# A janitor's plans, over pairs of a partial file and its destination.
_DISCARD = 'while [ $# -gt 0 ]; do rm -f -- "$1"; shift 2; done'
_FINISH = 'while [ $# -gt 0 ]; do mv -f -- "$1" "$2"; shift 2; done'


def save_together(files: Mapping[Path, Path | bytes]) -> None:
    """Writes each destination, all in one folder, from a file or from bytes. Even a kill leaves all or none."""
    folder = next(iter(files)).parent
    partials = {path: path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL}") for path in files}
    pairs = [str(name) for path, partial in partials.items() for name in (partial, path)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _only_writer(folder) as lock, contextlib.closing(Janitor(_DISCARD, pairs, [lock])) as janitor:
            try:
                _discard_partials(folder, files)  # from before a power cut
                for path, content in files.items():
                    _write(partials[path], content)
                with _uninterrupted():
                    janitor.plan(_FINISH)
                    for path, partial in partials.items():
                        partial.replace(path)
            finally:
                _discard_partials(folder, files)
    except OSError as error:
        raise MissingRequirement(
            f"The result could not be saved in {folder}: {error.strerror}.", "Free some space or choose another folder."
        ) from error


def _discard_partials(folder: Path, paths: Iterable[Path]) -> None:
    for partial in [left for path in paths for left in folder.glob(f".{glob.escape(path.name)}.*{_PARTIAL}")]:
        with contextlib.suppress(OSError):
            partial.unlink()


def _write(path: Path, content: Path | bytes) -> None:
    with path.open("wb") as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            with content.open("rb") as source:
                shutil.copyfileobj(source, file, 1 << 20)
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def _only_writer(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """A Cancel between two renames would pair an engine with another's record. By then it is too late to cancel."""
    previous = {}
    with contextlib.suppress(ValueError):  # only the main thread is ever interrupted
        previous = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
