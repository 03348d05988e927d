"""Reads an ONNX file and refuses one that is not a whole, connected model."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from core.errors import Refused
from core.model.changes import FileWatch
from core.model.external import check_external_weights
from core.model.limits import check_limits, too_deep
from core.model.sniff import explain_unreadable, refuse_known_non_model
from core.model.structure import check_connections, check_weights
from core.model.wire import parse_model
from core.units import format_bytes

_MAX_FILE_BYTES = 2**31 - 1  # protobuf's limit


@dataclass(frozen=True)
class ModelFile:
    """A parsed model. Its external weights are checked but not read."""

    path: Path
    proto: onnx.ModelProto
    sha256: str
    weight_files: tuple[Path, ...]
    watch: FileWatch = field(default_factory=FileWatch)
    apart: dict[int, memoryview] = field(default_factory=dict)  # the values of large initializers, by their index


# Is shown a model and its files before the check of its limits, which is the slow part for a large graph.
Glimpse = Callable[[onnx.ModelProto, tuple[Path, ...]], None]


def load_model(path: Path, glimpse: Glimpse | None = None) -> ModelFile:
    watch = FileWatch()
    watch.add([path])
    data = _read(path)
    try:
        proto, apart = parse_model(data)
    except DecodeError as error:
        raise too_deep() if "depth" in str(error).lower() else explain_unreadable(path, data) from error
    if not proto.HasField("graph") or (not proto.opset_import and proto.ir_version >= 3):
        raise explain_unreadable(path, data)
    check_connections(proto.graph)
    check_weights(proto, apart)
    weight_files = check_external_weights(proto, path)
    watch.add(weight_files)
    if glimpse:
        glimpse(proto, (path, *weight_files))
    check_limits(proto)
    return ModelFile(path, proto, hashlib.sha256(data).hexdigest(), weight_files, watch, apart)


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
