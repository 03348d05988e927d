"""What the tasks return. Nothing here needs ONNX, so the window can hold it."""

from dataclasses import dataclass
from pathlib import Path

from core.errors import ExitCode
from core.record import EngineRecord
from core.shapes.ranges import InputRange
from core.verify.verdict import Status


@dataclass(frozen=True)
class Survey:
    ranges: tuple[InputRange, ...]
    destination: Path


@dataclass(frozen=True)
class Conversion:
    engine: Path | None  # None when it was wrong, and so not saved
    record: EngineRecord

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.WRONG if self.record.verdict.status is Status.WRONG else ExitCode.DONE
