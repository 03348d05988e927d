"""Finds the models in a dropped folder."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from core.batch.queue import MOST_MODELS
from core.errors import UsageError
from core.events import Emit, Progress
from core.tensorflow.sources import kind_of

_MOST_FOLDERS = 20_000
_TENSORFLOW_SUFFIXES = (".pb", ".h5", ".hdf5", ".keras")
_NOT_THE_USERS = {"site-packages", "dist-packages", "node_modules", "__MACOSX"}


def is_plain_folder(path: Path) -> bool:
    """A SavedModel is a folder too."""
    return os.path.isdir(path) and os.access(path, os.X_OK) and not kind_of(path)


def find_models(folders: Sequence[Path], emit: Emit) -> dict[Path, list[Path]]:
    """Those in each folder, at any depth, in order of name."""
    return {folder: sorted(_models_in(folder, emit), key=lambda path: str(path).casefold()) for folder in folders}


def _models_in(folder: Path, emit: Emit) -> Iterator[Path]:
    found = 0
    for visited, (parent, folders, files) in enumerate(os.walk(folder)):
        emit(Progress(visited / _MOST_FOLDERS))
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_THE_USERS]
        with contextlib.suppress(OSError):
            if kind_of(Path(parent)):
                models, folders[:] = [Path(parent)], []
            else:
                models = [Path(parent, name) for name in files if _is_model(parent, name)]
            found += len(models)
            yield from models
        if found > MOST_MODELS or visited > _MOST_FOLDERS:
            limit = f"{MOST_MODELS} models" if found > MOST_MODELS else f"{_MOST_FOLDERS:,} folders"
            raise UsageError(f"{folder.name or folder} holds more than {limit}.", "Choose a smaller folder.")


def _is_model(parent: str, name: str) -> bool:
    lower = name.lower()
    if name.startswith("."):
        return False
    return lower.endswith(".onnx") or (lower.endswith(_TENSORFLOW_SUFFIXES) and bool(kind_of(Path(parent, name))))
