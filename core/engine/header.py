"""What the first bytes of an engine file say, without loading it."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_OLD, _CURRENT, _RTX = b"ptrt", b"ftrt", b"vtrt"
_PLAN_START_BYTES = 28
_LENGTH_BYTES = 4
_MAX_WRAPPER_DEPTH = 16
MAX_WRAPPER_BYTES = 4 << 20
ENGINE_SUFFIXES = (".engine", ".plan", ".trt")


@dataclass(frozen=True)
class EngineHeader:
    is_rtx: bool
    version: str | None  # older engines do not state theirs
    offset: int = 0  # where the plain plan starts
    wrapper: dict[str, Any] = field(default_factory=dict)  # what Ultralytics wrote before it

    def __str__(self) -> str:
        if self.is_rtx:
            return f"TensorRT-RTX {self.version or ''}".strip()
        return f"TensorRT {self.version or '8 or older'}"


def read_header(path: Path) -> EngineHeader | None:
    """None if the file is not a TensorRT engine, plain or behind Ultralytics' header."""
    with path.open("rb") as file:
        start = file.read(_PLAN_START_BYTES)
        length = int.from_bytes(start[:_LENGTH_BYTES], "little")  # a plan's magic, read so, is far past the limit
        offset, wrapper = 0, {}
        if length <= MAX_WRAPPER_BYTES and start.startswith(b"{", _LENGTH_BYTES):
            file.seek(_LENGTH_BYTES)
            try:
                wrapper = _tamed(json.loads(file.read(length)), _MAX_WRAPPER_DEPTH)
            except (ValueError, RecursionError):
                return None
            offset, start = file.tell(), file.read(_PLAN_START_BYTES)
    magic = start[:4]
    if len(start) < _PLAN_START_BYTES or magic not in (_OLD, _CURRENT, _RTX):
        return None
    states_version = magic != _OLD and start[4:8] == bytes(4) and start[24] > 0
    return EngineHeader(magic == _RTX, ".".join(map(str, start[24:28])) if states_version else None, offset, wrapper)


def plan_offset(path: Path) -> int:
    """How many bytes to skip before TensorRT can load the file."""
    header = read_header(path)
    return header.offset if header else 0


def encode_wrapper(wrapper: dict[str, Any]) -> bytes:
    """The bytes that Ultralytics expects before a plan."""
    text = json.dumps(wrapper).encode()
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text


def looks_like_engine(path: Path) -> bool:
    return path.suffix.lower() in ENGINE_SUFFIXES or (path.is_file() and read_header(path) is not None)


def _tamed(value: Any, depth: int) -> Any:
    """The value in a form that strict JSON can hold. Raises ValueError if it nests deeper than `depth`."""
    if depth < 0:
        raise ValueError("nested too deeply")
    if isinstance(value, dict):
        return {key: _tamed(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_tamed(item, depth - 1) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
