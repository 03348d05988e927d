"""NAME.engine.json: what an engine was made from, how, and what was proven about it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from core.engine.timings import Timings
from core.engine.toolchain import Gpu
from core.errors import Refused, UsageError
from core.events import Note
from core.model.tensors import TensorSpec
from core.repair.findings import Diagnosis
from core.samples.recipe import Recipe
from core.settings import Precision, Settings, Task
from core.shapes.ranges import InputRange
from core.units import format_bytes, format_duration, format_ms
from core.verify.verdict import Status, Verdict

FORMAT = 1


@dataclass(frozen=True)
class ModelIdentity:
    path: Path
    sha256: str
    weights_sha256: str | None  # of the weights that it keeps in other files


@dataclass(frozen=True)
class Candidate:
    """One of the precisions that `best` compared."""

    precision: Precision
    status: Status
    problem: str = ""
    accuracy: str = ""
    changed: float | None = None  # the share of answers
    median_ms: float | None = None
    engine_bytes: int | None = None

    def cells(self) -> list[str]:
        """Its precision, verdict, time, size and accuracy."""
        time = format_ms(self.median_ms) if self.median_ms else ""
        size = format_bytes(self.engine_bytes) if self.engine_bytes else ""
        return [self.precision.label, self.status.value, time, size, self.problem or self.accuracy]


@dataclass(frozen=True)
class EngineRecord:
    """Released records must always open: a new field needs a default, and any other change a migration."""

    format: int
    created: str
    model: ModelIdentity
    engine_sha256: str
    engine_bytes: int
    settings: Settings
    precision: Precision  # the one that was built, never `auto`
    ranges: tuple[InputRange, ...]
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    workspace_bytes: int
    build_seconds: float
    tensorrt: str
    gpu: Gpu | None
    power_mode: str | None
    repairs: Diagnosis
    notes: tuple[Note, ...]
    verdict: Verdict
    timings: Timings | None
    task: Task = Task.VALUES
    recipe: Recipe | None = None  # for a model that takes pictures; inside the engine if `settings.camera` is set
    metadata: tuple[tuple[str, str], ...] = ()  # the model's own, such as class names
    kept_float: tuple[str, ...] = ()
    left_out_of_int8: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = ()

    @property
    def summary(self) -> str:
        where = f"{self.tensorrt} on {self.gpu.name}" if self.gpu else self.tensorrt
        size, took = format_bytes(self.engine_bytes), format_duration(self.build_seconds)
        return f"{self.precision.label} engine, {size}, built in {took} by {where}."

    @property
    def next_step(self) -> str:
        """What to do about a wrong engine."""
        if self.precision is not Precision.FP32:
            return "Try Auto or FP32 precision, or a larger accuracy budget."
        if not self.settings.repair or self.settings.skip:
            return "Switch every repair on."
        return "TensorRT computes this model differently even in FP32, so try another TensorRT version or export."


def record_path(engine: Path) -> Path:
    return engine.with_name(engine.name + ".json")


def file_sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def read_record(engine: Path, quickly: bool = False) -> EngineRecord | None:
    """None if the engine has no record. Raises Refused if it has one that cannot be trusted.

    `quickly` matches the two by size instead of by hash.
    """
    path = record_path(engine)
    if not path.is_file():
        return None
    record = record_from(path.read_bytes(), path.name)
    if record.engine_bytes != engine.stat().st_size or not (quickly or record.engine_sha256 == file_sha256(engine)):
        raise Refused(f"{path.name} describes a different engine than {engine.name}.", "Convert the model again.")
    return record


def record_from(text: bytes, name: str) -> EngineRecord:
    import msgspec

    try:
        document = json.loads(text, parse_constant=str)
        if isinstance(document, dict) and isinstance(document.get("format"), int) and document["format"] > FORMAT:
            raise Refused(f"{name} was written by a newer Enginesmith.", "Update Enginesmith.")
        return msgspec.convert(document, EngineRecord, dec_hook=lambda kind, value: kind(value))
    except (ValueError, RecursionError, msgspec.ValidationError, UsageError) as error:
        raise Refused(f"{name} is damaged: {error}.", "Convert the model again.") from error
