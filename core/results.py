"""What the tasks return. Nothing here needs ONNX, so the window can hold it."""

from dataclasses import dataclass
from pathlib import Path

from core.engine.timings import Timings
from core.errors import ExitCode
from core.record import EngineRecord
from core.repair.findings import Diagnosis
from core.shapes.ranges import InputRange
from core.verify.verdict import Status


@dataclass(frozen=True)
class Survey:
    ranges: tuple[InputRange, ...]
    diagnosis: Diagnosis
    destination: Path  # where the engine would go


@dataclass(frozen=True)
class Fix:
    model: Path
    ranges: tuple[InputRange, ...]
    diagnosis: Diagnosis
    trtexec: str


@dataclass(frozen=True)
class Conversion:
    engine: Path | None  # None when it was wrong, and so not saved
    record: EngineRecord

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.WRONG if self.record.verdict.status is Status.WRONG else ExitCode.DONE


@dataclass(frozen=True)
class Profile:
    tensorrt: str
    gpu: str
    power_mode: str | None
    ranges: tuple[InputRange, ...]
    timings: Timings
