"""What the first bytes of an engine file say, without loading it."""

from dataclasses import dataclass
from pathlib import Path

_OLD, _CURRENT, _RTX = b"ptrt", b"ftrt", b"vtrt"
ENGINE_SUFFIXES = (".engine", ".plan", ".trt")


@dataclass(frozen=True)
class EngineHeader:
    is_rtx: bool
    version: str | None  # older engines do not state theirs

    def __str__(self) -> str:
        if self.is_rtx:
            return f"TensorRT-RTX {self.version or ''}".strip()
        return f"TensorRT {self.version or '8 or older'}"


def read_header(path: Path) -> EngineHeader | None:
    """None if the file is not a TensorRT engine."""
    with path.open("rb") as file:
        start = file.read(28)
    magic = start[:4]
    if len(start) < 28 or magic not in (_OLD, _CURRENT, _RTX):
        return None
    states_version = magic != _OLD and start[4:8] == bytes(4) and start[24] > 0
    return EngineHeader(magic == _RTX, ".".join(map(str, start[24:28])) if states_version else None)


def looks_like_engine(path: Path) -> bool:
    return path.suffix.lower() in ENGINE_SUFFIXES or (path.is_file() and read_header(path) is not None)
