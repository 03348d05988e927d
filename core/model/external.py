"""Weights that a model keeps in other files."""

import os
import re
from pathlib import Path

import onnx

from core.errors import Refused
from core.model.extent import Extent
from core.model.sizes import stored_bytes
from core.model.sniff import is_lfs_pointer
from core.model.walk import all_tensors
from core.units import format_bytes

_MOST_REUSE = 4  # tied weights share their bytes, and each use is copied
_FREE_REUSE_BYTES = 1 << 30


def is_external(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == onnx.TensorProto.EXTERNAL


def extent_of(tensor: onnx.TensorProto, folder: Path) -> Extent:
    entries = {entry.key: str(entry.value) for entry in tensor.external_data}
    location = entries.get("location", "").replace("\\", "/")  # as exported on Windows
    offset, length = entries.get("offset", "0"), entries.get("length", "")
    if not location or "\0" in location or not all(re.fullmatch("[0-9]{0,19}", text) for text in (offset, length)):
        raise Refused(f"The model does not say where the weights '{tensor.name}' are.", "Export it again.")
    if os.path.isabs(location) or os.path.normpath(location).split("/")[0] == "..":
        raise _outside(location)
    extent = Extent(folder / location, int(offset or 0), int(length or 0) or stored_bytes(tensor))
    if extent.length < stored_bytes(tensor):
        raise Refused(f"The weights '{tensor.name}' are shorter than their shape needs.", "Export the model again.")
    return extent


def check_external_weights(model: onnx.ModelProto, path: Path) -> tuple[Path, ...]:
    """The weight files, each known to be there and long enough."""
    needed: dict[Path, int] = {}
    total = 0
    for tensor in filter(is_external, all_tensors(model)):
        extent = extent_of(tensor, path.parent)
        needed[extent.path] = max(needed.get(extent.path, 0), extent.offset + extent.length)
        total += extent.length
    # Download caches link both the model and its weights into one store, so the model's real folder counts too.
    homes = (path.parent.resolve(), path.resolve().parent)
    for file, size in needed.items():
        name = file.relative_to(path.parent)
        if not os.path.isfile(file):
            raise Refused(f"{path.name} keeps its weights in {name}, which is missing.", f"Copy it to {file.parent}.")
        if not any(file.resolve().is_relative_to(home) for home in homes):
            raise _outside(str(name))
        with file.open("rb") as weights:
            if is_lfs_pointer(weights.read(64)):
                raise Refused(f"The weights file {name} is a Git LFS pointer.", "Run git lfs pull.")
        if file.stat().st_size < size:
            sizes = f"it has {file.stat().st_size:,} of {size:,} bytes"
            raise Refused(f"The weights file {name} is truncated: {sizes}.", "Download or copy it again.")
    if total > _FREE_REUSE_BYTES + _MOST_REUSE * sum({file.resolve(): size for file, size in needed.items()}.values()):
        raise Refused(
            f"The model reads the same weights over and over, {format_bytes(total)} in all.",
            f"The limit is {_MOST_REUSE} times their size. Export it again.",
        )
    return tuple(needed)


def _outside(location: str) -> Refused:
    return Refused(
        f"The model reads weights from {location}, which is outside its own folder.",
        "Put the weights file itself beside the model, and export again if the model names another folder.",
    )
