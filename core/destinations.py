"""Chooses where results go, which is never over the user's own files."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from core.engine.header import ENGINE_SUFFIXES, read_header
from core.errors import Refused, UsageError
from core.record import read_record, record_path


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
