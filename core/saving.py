"""Puts results in place whole or not at all, and never over the user's own files."""

import contextlib
import fcntl
import glob
import itertools
import os
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from core.engine.header import ENGINE_SUFFIXES, read_header
from core.errors import MissingRequirement, Refused, UsageError
from core.record import read_record, record_path

_PARTIAL = ".partial"


def default_engine_path(model: Path, folder: Path | None = None) -> Path:
    """NAME.engine, unless that would replace something that Enginesmith did not make."""
    names = itertools.chain([f"{model.stem}.engine"], (f"{model.stem}-{count}.engine" for count in itertools.count(2)))
    return next(path for name in names if _is_free(path := (folder or model.parent) / name))


def engine_paths(models: Sequence[Path], destination: str | None) -> list[Path]:
    """Where each model's engine goes, given what the user typed: nothing, a folder, or one file."""
    given = Path(os.path.expanduser(destination)) if destination else None
    if given and not (given.is_dir() or str(destination).endswith("/")):
        if len(models) == 1:
            return [given]
        if given.exists() or given.suffix.lower() in ENGINE_SUFFIXES:
            raise UsageError(f"Several engines cannot all be saved as {given}.", "Give a folder as the output.")
    paths = [default_engine_path(model, given) for model in models]
    for index, path in enumerate(map(Path.resolve, paths)):
        if path in map(Path.resolve, paths[:index]):
            raise UsageError(f"Two models would both be saved as {path}.", "Convert them one at a time, with -o.")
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
    """Writes each destination, all in one folder, from a file or from bytes."""
    folder = next(iter(files)).parent
    partials = {path: path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL}") for path in files}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _only_writer(folder):
            for stale in [left for path in files for left in folder.glob(f".{glob.escape(path.name)}.*{_PARTIAL}")]:
                stale.unlink(missing_ok=True)
            for path, content in files.items():
                _write(partials[path], content)
            with _uninterrupted():
                for path, partial in partials.items():
                    partial.replace(path)
    except OSError as error:
        raise MissingRequirement(
            f"The result could not be saved in {folder}: {error.strerror}.", "Free some space or choose another folder."
        ) from error
    finally:
        for partial in partials.values():
            with contextlib.suppress(OSError):
                partial.unlink()


def _is_free(path: Path) -> bool:
    try:
        return not path.exists() or read_record(path, quickly=True) is not None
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
def _only_writer(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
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
