"""What a running job tells whoever is watching."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import TYPE_CHECKING, Union

if TYPE_CHECKING:  # the window comes up sooner without them
    from core.board.readings import Reading
    from core.model.outline import ModelOutline, TensorTypes
    from core.repair.comparison import RepairsDrawn
    from core.repair.findings import Diagnosis
    from core.shapes.ranges import InputRange


class Stage(str, Enum):
    LOAD = "load"
    SHAPES = "shapes"
    REPAIR = "repair"
    PRECISION = "precision"
    BUILD = "build"
    VERIFY = "verify"
    PROFILE = "profile"
    SAVE = "save"

    @property
    def activity(self) -> str:
        return _ACTIVITIES[self]


_ACTIVITIES = {
    Stage.LOAD: "Reading the model",
    Stage.SHAPES: "Choosing shapes",
    Stage.REPAIR: "Checking and repairing",
    Stage.PRECISION: "Planning the precision",
    Stage.BUILD: "Building the engine",
    Stage.VERIFY: "Verifying every output",
    Stage.PROFILE: "Timing the engine",
    Stage.SAVE: "Saving",
}


class Severity(IntEnum):
    VERBOSE = 0
    INFO = 1
    WARNING = 2
    ERROR = 3


@dataclass(frozen=True)
class StageStarted:
    stage: Stage
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.stage.activity} ({self.detail})" if self.detail else self.stage.activity


@dataclass(frozen=True)
class Progress:
    """How far the current stage has come, from 0 to 1."""

    fraction: float
    detail: str = ""


@dataclass(frozen=True, slots=True)
class LogLine:
    severity: Severity
    text: str


@dataclass(frozen=True)
class Note:
    """A decision or a surprise that the user should know about. It is kept in the engine record."""

    text: str
    important: bool = False


@dataclass(frozen=True)
class ShapesChosen:
    ranges: tuple[InputRange, ...]


@dataclass(frozen=True)
class Outlined:
    outline: ModelOutline


@dataclass(frozen=True)
class Diagnosed:
    diagnosis: Diagnosis


Event = Union[
    Diagnosed, StageStarted, Progress, LogLine, Note, ShapesChosen, Outlined, "TensorTypes", "RepairsDrawn", "Reading"
]
Emit = Callable[[Event], None]
