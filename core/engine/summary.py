"""What can be known about an engine file without loading it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core.engine.header import read_header
from core.errors import Refused
from core.record import EngineRecord, read_record


@dataclass(frozen=True)
class EngineSummary:
    path: Path
    size_bytes: int
    built_by: str
    record: EngineRecord | None
    record_problem: str
    wrapper: dict[str, Any] = field(default_factory=dict)  # Ultralytics' header; empty for a plain plan


def summarise_engine(path: Path) -> EngineSummary:
    """From its header and record alone: an engine is executable code, so it is not loaded just to be looked at."""
    if not path.is_file():
        raise Refused(f"There is no file {path}.", "Check the path.")
    header = read_header(path)
    if not header:
        raise Refused(f"{path.name} is not a TensorRT engine.", "Make one with enginesmith convert.")
    try:
        record, problem = read_record(path), ""
    except Refused as failure:
        record, problem = None, failure.cause
    built_by = record.tensorrt if record else str(header)
    return EngineSummary(path, path.stat().st_size, built_by, record, problem, header.wrapper)
