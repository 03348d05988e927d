"""Everything that the user can choose about a conversion."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from core.camera.options import Camera
from core.engine.toolchain import Toolchain
from core.errors import MissingRequirement, UsageError
from core.samples.recipe import Recipe
from core.shapes.ranges import ShapeRequest

OPTIMIZATION_LEVELS = range(6)
MAX_WORKSPACE_MIB = 1 << 20
MAX_BUDGET_PERCENT = 50


class Precision(str, Enum):
    AUTO = "auto"
    FP32 = "fp32"
    FP16 = "fp16"
    BF16 = "bf16"
    INT8 = "int8"
    BEST = "best"

    @property
    def label(self) -> str:
        return self.value.upper() if self.value[-1].isdigit() else self.value.capitalize()


class Task(str, Enum):
    """What a model's outputs mean, which decides how two answers are compared."""

    CLASSIFY = "classify"
    DETECT = "detect"
    SEGMENT = "segment"
    EMBED = "embed"
    VALUES = "values"


@dataclass(frozen=True)
class Settings:
    precision: Precision = Precision.AUTO
    shapes: tuple[ShapeRequest, ...] = ()
    workspace_mib: int | None = None  # None sizes it from free memory
    optimization_level: int | None = None
    dla_core: int | None = None
    plugins: tuple[Path, ...] = ()
    cudnn: bool = False
    repair: bool = True
    skip: tuple[str, ...] = ()  # codes of repair rules
    target: str | None = None  # None repairs for the TensorRT in use
    timing: bool = True
    output: Path | None = None  # None puts the engine beside the model
    python: str | None = None  # None finds the Python that owns TensorRT
    host: str | None = None  # an SSH host; None is this machine
    cut_inputs: tuple[str, ...] = ()  # tensors at which the model starts instead
    cut_outputs: tuple[str, ...] = ()
    samples: Path | None = None
    recipe: Recipe | None = None  # None proposes one from the model
    task: Task | None = None  # None recognises it from the outputs
    budget: float | None = None  # the share of answers that may change; None is the precision's default
    camera: Camera | None = None
    quick: bool = False
    rebuild: bool = False  # neither reuse nor refit an earlier engine


def parse_budget(text: str) -> float:
    """From a percentage."""
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = 0
    if not 0 < percent <= MAX_BUDGET_PERCENT:
        raise UsageError(f"The accuracy budget must be a percentage above 0 and up to {MAX_BUDGET_PERCENT}.")
    return percent / 100


def check_settings(settings: Settings, toolchain: Toolchain | None = None) -> None:
    """Raises a Failure for settings that make no sense, or that `toolchain` cannot honour."""
    if settings.workspace_mib is not None and not 1 <= settings.workspace_mib <= MAX_WORKSPACE_MIB:
        raise UsageError(f"The workspace must be between 1 and {MAX_WORKSPACE_MIB:,} MiB.")
    if settings.dla_core is not None and settings.precision in (Precision.FP32, Precision.BF16):
        raise UsageError(f"A DLA cannot run {settings.precision.label}.", "Choose FP16, or build for the GPU.")
    for plugin in settings.plugins:
        if not plugin.is_file():
            raise UsageError(f"There is no plugin library {plugin}.", "Check the path.")
    if toolchain is None:
        return
    for wanted, reason in (
        (settings.optimization_level is not None, toolchain.cannot_set_optimization_level),
        (settings.dla_core is not None, toolchain.cannot_use_dla),
        (settings.precision is Precision.BF16, toolchain.cannot_use_bf16),
        (settings.cudnn, toolchain.cannot_use_cudnn),
    ):
        if wanted and reason:
            raise MissingRequirement(reason, "Leave that setting out.")
    if settings.dla_core is not None and not 0 <= settings.dla_core < toolchain.dla_cores:
        raise UsageError(f"There is no DLA core {settings.dla_core}.", f"The last is {toolchain.dla_cores - 1}.")
