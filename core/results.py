"""What the tasks return. Nothing here needs ONNX, so the window can hold it."""

from dataclasses import dataclass
from pathlib import Path

from core.engine.timings import Timings
from core.errors import ExitCode
from core.events import Note
from core.record import EngineRecord
from core.repair.findings import Diagnosis
from core.samples.recipe import Recipe
from core.settings import Task
from core.shapes.ranges import InputRange
from core.verify.verdict import Status


@dataclass(frozen=True)
class SamplesPreview:
    summary: str
    task: Task
    recipe: Recipe | None  # None for arrays
    pictures: tuple[bytes, ...]  # a few inputs as the network sees them, in JPEG


@dataclass(frozen=True)
class Survey:
    ranges: tuple[InputRange, ...]
    diagnosis: Diagnosis
    destination: Path  # where the engine would go
    samples: SamplesPreview | None = None


@dataclass(frozen=True)
class Fix:
    model: Path
    ranges: tuple[InputRange, ...]
    diagnosis: Diagnosis
    trtexec: str
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Conversion:
    engine: Path | None  # None when it was wrong, and so not saved
    record: EngineRecord
    is_reused: bool = False  # nothing had changed since an earlier run, so this is its result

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
