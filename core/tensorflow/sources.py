"""Recognises TensorFlow's kinds of file without TensorFlow."""

import os
import zipfile
from pathlib import Path

FROZEN, SAVED_MODEL, KERAS = "frozen", "saved_model", "keras"
SAVED_MODEL_FILE = "saved_model.pb"


def kind_of(path: Path) -> str | None:
    if path.is_dir():
        return SAVED_MODEL if (path / SAVED_MODEL_FILE).is_file() else None
    if not path.is_file() or not os.access(path, os.R_OK):
        return None
    with path.open("rb") as file:
        start = file.read(4)
    if path.name == SAVED_MODEL_FILE and start.startswith(b"\x08"):
        return SAVED_MODEL
    # A GraphDef opens with its first node; an ONNX model, which may also be called .pb, with its IR version.
    if path.suffix.lower() == ".pb" and start.startswith(b"\x0a"):
        return FROZEN
    if start == b"\x89HDF":
        return KERAS
    if start == b"PK\x03\x04" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return KERAS if "model.weights.h5" in archive.namelist() else None
    return None


def files_of(path: Path) -> tuple[Path, ...]:
    if kind_of(path) != SAVED_MODEL:
        return (path,)
    folder = path if path.is_dir() else path.parent
    return (folder / SAVED_MODEL_FILE, *sorted(folder.glob("variables/variables.*")))
