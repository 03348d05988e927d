"""Says what a file is when it is not the ONNX model that it should be."""

import re
import zipfile
from pathlib import Path

from core.engine.header import read_header
from core.errors import Refused

_DOWNLOAD_AGAIN = "Download or copy it again."
_FROM_PYTORCH = "Export it with torch.onnx.export (Ultralytics: yolo export format=onnx) and use the .onnx file."
_UNPACK = "Unpack it and use the .onnx file inside."
_LFS_POINTER = rb"(\xef\xbb\xbf)?version https://git-lfs"

# How the file starts, what it is, what to do.
_SIGNATURES = [
    (_LFS_POINTER, "a Git LFS pointer", "Run git lfs pull to fetch the real file."),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)",
        "a web page (HTML)",
        "The link led to a page about the file. Download the file itself, with the site's Download or Raw button.",
    ),
    (rb"\x80[\x02-\x05]", "a PyTorch checkpoint or other Python pickle", _FROM_PYTORCH),
    (rb"(?s).{4}TFL3", "a TensorFlow Lite file", "Convert it with tf2onnx --tflite and use the .onnx file."),
    (rb"(?s).{4}ORTM", "in ONNX Runtime's own format", "Use the .onnx file that it was made from."),
    (rb'(?s).{4}\x00{4}\{\s*"', "a safetensors file, which holds weights but no network", _FROM_PYTORCH),
    (rb"GGUF", "a GGUF file", "Export the original model to ONNX."),
    (rb"\x1f\x8b|\xfd7zXZ|BZh|7z\xbc\xaf|Rar!", "a compressed archive", _UNPACK),
    (rb"\x89PNG|\xff\xd8\xff", "a picture", "Choose an .onnx file."),
]


def is_lfs_pointer(start: bytes) -> bool:
    return re.match(_LFS_POINTER, start) is not None


def refuse_known_non_model(path: Path, start: bytes) -> None:
    """Raises Refused if the first bytes show that this is some other kind of file."""
    if not start:
        raise Refused(f"{path.name} is empty.", _DOWNLOAD_AGAIN)
    if start.startswith(b"PK\x03\x04"):
        raise _not_onnx(path, *_describe_zip(path))
    for pattern, kind, next_step in _SIGNATURES:
        if re.match(pattern, start):
            raise _not_onnx(path, kind, next_step)
    if path.suffix.lower() == ".uff":
        raise _not_onnx(path, "a UFF file, which TensorRT has dropped", "Use the .pb file that it was made from.")
    if read_header(path):
        raise _not_onnx(path, "a TensorRT engine", "Use the .onnx file that it was built from.")


def explain_unreadable(path: Path, data: bytes) -> Refused:
    """Why a file with no telling signature did not parse as a whole model."""
    if data.startswith(b"\x08"):  # the IR version, which every exporter writes first
        declared = _declared_size(data)
        if declared and declared > len(data):
            sizes = f"it has {len(data):,} of at least {declared:,} bytes"
            return Refused(f"{path.name} is truncated: {sizes}.", _DOWNLOAD_AGAIN)
        return Refused(f"{path.name} is damaged or truncated.", "Download or copy it again, in binary mode.")
    return Refused(f"{path.name} is not an ONNX model.", "Export the model to ONNX and use that file.")


def _not_onnx(path: Path, kind: str, next_step: str) -> Refused:
    return Refused(f"{path.name} is not an ONNX model: it is {kind}.", next_step)


def _describe_zip(path: Path) -> tuple[str, str]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile:
        return "part of a zip archive or PyTorch checkpoint", _DOWNLOAD_AGAIN
    if any(name.endswith("data.pkl") for name in names):
        return "a PyTorch checkpoint", _FROM_PYTORCH
    return "a zip archive", _UNPACK


def _declared_size(data: bytes) -> int | None:
    """Where the top-level protobuf fields say that the file ends."""
    position = 0
    while position < len(data):
        tag, position = varint(data, position)
        if tag & 7 not in (0, 2) or not 0 < tag >> 3 < 32:
            return None
        value, position = varint(data, position)
        position += value if tag & 7 == 2 else 0
    return position


def varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    return value, len(data) + 1
