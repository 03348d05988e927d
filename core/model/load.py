"""Reads an ONNX file and refuses one that is not a whole, connected model."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from core.errors import Refused
from core.model.external import check_external_weights
from core.model.sniff import explain_unreadable, refuse_known_non_model
from core.model.structure import check_connections
from core.units import format_bytes

_MAX_FILE_BYTES = 2**31 - 1  # protobuf's limit


@dataclass(frozen=True)
class ModelFile:
    """A parsed model. Its external weights are checked but not read."""

    path: Path
    proto: onnx.ModelProto
    sha256: str
    weight_files: tuple[Path, ...]


def load_model(path: Path) -> ModelFile:
    data = _read(path)
    try:
        proto = onnx.ModelProto.FromString(data)
    except DecodeError as error:
        raise explain_unreadable(path, data) from error
    if not proto.HasField("graph") or (not proto.opset_import and proto.ir_version >= 3):
        raise explain_unreadable(path, data)
    check_connections(proto.graph)
    return ModelFile(path, proto, hashlib.sha256(data).hexdigest(), check_external_weights(proto, path))


def _read(path: Path) -> bytes:
    if path.is_dir():
        raise Refused(f"{path} is a folder.", "Choose the model file inside it.")
    if not path.is_file():
        raise Refused(f"There is no file {path}.", "Check the path.")
    try:
        with path.open("rb") as file:
            refuse_known_non_model(path, file.read(512))
        size = path.stat().st_size
        if size > _MAX_FILE_BYTES:
            raise Refused(
                f"{path.name} is {format_bytes(size)}, and an ONNX file cannot pass 2 GiB.",
                "Export it with its weights as external data.",
            )
        return path.read_bytes()
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.", "Check its permissions.") from error
