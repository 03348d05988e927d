"""Puts results in place whole or not at all, and never over the user's own files."""

import contextlib
import fcntl
import glob
import itertools
import os
import re
import shutil
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from core.engine.header import ENGINE_SUFFIXES, read_header
from core.errors import MissingRequirement, Refused, UsageError
from core.record import read_record, record_path
from core.runner.janitor import Janitor

_PARTIAL = ".partial"
# A janitor's plans, over pairs of a partial file and its destination.
_DISCARD = 'while [ $# -gt 0 ]; do rm -f -- "$1"; shift 2; done'
_FINISH = 'while [ $# -gt 0 ]; do mv -f -- "$1" "$2"; shift 2; done'


def default_engine_path(model: Path, folder: Path | None = None, host: str | None = None) -> Path:
    """NAME.engine, or NAME.HOST.engine, unless that would replace anything but an earlier engine of this model."""
    stem = _stem_for(model, host)
    names = itertools.chain([f"{stem}.engine"], (f"{stem}-{count}.engine" for count in itertools.count(2)))
    return next(path for name in names if _is_free(path := (folder or model.parent) / name, model))


def engine_paths(models: Sequence[Path], destination: str | None, hosts: Sequence[str | None] = (None,)) -> list[Path]:
    """Where the engines go, host by host for each model, given what the user typed: nothing, a folder, or one file."""
    given = Path(os.path.expanduser(destination)) if destination else None
    is_folder = not given or given.is_dir() or str(destination).endswith("/")
    if given and not is_folder and len(models) == len(hosts) == 1:
        return [given]
    if given and not is_folder and (given.exists() or given.suffix.lower() in ENGINE_SUFFIXES):
        if len(models) > 1:
            raise UsageError(f"Several engines cannot all be saved as {given}.", "Give a folder as the output.")
        paths = [given.with_stem(_stem_for(given, host)) for host in hosts]
    else:
        paths = [default_engine_path(model, given, host) for model in models for host in hosts]
    for index, path in enumerate(map(Path.resolve, paths)):
        if path in map(Path.resolve, paths[:index]):
            raise UsageError(f"Two engines would both be saved as {path}.", "Convert them one at a time, with -o.")
    return paths


def check_destination(path: Path, sources: Sequence[Path]) -> None:
    """Raises UsageError, before any long work, if a result cannot or must not be written there."""
    try:
        if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
            raise UsageError(f"{path.name} is part of the model itself.", "Choose another output path.")
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a file.", "Choose another output path.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
    except OSError as error:
        raise UsageError(f"{path} cannot be used: {error.strerror}.", "Choose another output path.") from error
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise UsageError(f"Nothing can be written to {folder}.", "Choose another output path.")


def check_engine_destination(path: Path, sources: Sequence[Path]) -> None:
    for file in (path, record_path(path)):
        check_destination(file, sources)
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in ENGINE_SUFFIXES and not read_header(path):
        raise UsageError(
            f"{path.name} exists and is not an engine, so it is left alone.", "Choose another output path."
        )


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


def _stem_for(path: Path, host: str | None) -> str:
    return ".".join([path.stem, re.sub(r"[^\w.@-]+", "-", host)]) if host else path.stem


def _is_free(path: Path, model: Path) -> bool:
    try:
        if not path.exists():
            return True
        if not (record := read_record(path, quickly=True)):
            return False
        earlier = record.model.path
        # A folder that was copied or moved takes its records along, with their old paths.
        is_beside = earlier.name == model.name and path.parent.samefile(model.parent)
        return is_beside or not earlier.exists() or earlier.samefile(model)
    except (Refused, OSError):
        return not os.path.lexists(path)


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
