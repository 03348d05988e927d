"""Weights that a model keeps in other files."""

import os
from dataclasses import dataclass
from pathlib import Path

import onnx

from core.errors import Refused
from core.model.sniff import is_lfs_pointer
from core.model.walk import all_tensors


@dataclass(frozen=True)
class Extent:
    path: Path
    offset: int
    length: int | None  # None means to the end of the file

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(-1 if self.length is None else self.length)


def is_external(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == onnx.TensorProto.EXTERNAL


def extent_of(tensor: onnx.TensorProto, folder: Path) -> Extent:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "").replace("\\", "/")  # as exported on Windows
    offset, length = entries.get("offset", "0"), entries.get("length")
    if not location or "\0" in location or not (offset + (length or "")).isdecimal():
        raise Refused(f"The model does not say where the weights '{tensor.name}' are.", "Export it again.")
    if os.path.isabs(location) or os.path.normpath(location).split("/")[0] == "..":
        raise _outside(location)
    return Extent(folder / location, int(offset or 0), int(length) if length else None)


def check_external_weights(model: onnx.ModelProto, path: Path) -> tuple[Path, ...]:
    """The weight files, each known to be there and long enough."""
    needed: dict[Path, int] = {}
    for tensor in filter(is_external, all_tensors(model)):
        extent = extent_of(tensor, path.parent)
        needed[extent.path] = max(needed.get(extent.path, 0), extent.offset + (extent.length or 0))
    # Download caches link both the model and its weights into one store, so the model's real folder counts too.
    homes = (path.parent.resolve(), path.resolve().parent)
    for file, size in needed.items():
        name = file.relative_to(path.parent)
        if not file.is_file():
            raise Refused(f"{path.name} keeps its weights in {name}, which is missing.", f"Copy it to {file.parent}.")
        if not any(file.resolve().is_relative_to(home) for home in homes):
            raise _outside(str(name))
        with file.open("rb") as weights:
            if is_lfs_pointer(weights.read(64)):
                raise Refused(f"The weights file {name} is a Git LFS pointer.", "Run git lfs pull.")
        if file.stat().st_size < size:
            sizes = f"it has {file.stat().st_size:,} of {size:,} bytes"
            raise Refused(f"The weights file {name} is truncated: {sizes}.", "Download or copy it again.")
    return tuple(needed)


def _outside(location: str) -> Refused:
    return Refused(
        f"The model reads weights from {location}, which is outside its own folder.",
        "Put the weights file itself beside the model, and export again if the model names another folder.",
    )
