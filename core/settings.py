"""Everything that the user can choose about a conversion."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from core.engine.toolchain import Toolchain
from core.errors import MissingRequirement, UsageError
from core.shapes.ranges import ShapeRequest

OPTIMIZATION_LEVELS = range(6)
MAX_WORKSPACE_MIB = 1 << 20


class Precision(str, Enum):
    AUTO = "auto"
    FP32 = "fp32"
    FP16 = "fp16"

    @property
    def label(self) -> str:
        return self.value.upper() if self.value[-1].isdigit() else self.value.capitalize()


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


def check_settings(settings: Settings, toolchain: Toolchain | None = None) -> None:
    """Raises a Failure for settings that make no sense, or that `toolchain` cannot honour."""
    if settings.workspace_mib is not None and not 1 <= settings.workspace_mib <= MAX_WORKSPACE_MIB:
        raise UsageError(f"The workspace must be between 1 and {MAX_WORKSPACE_MIB:,} MiB.")
    if settings.dla_core is not None and settings.precision is Precision.FP32:
        raise UsageError("A DLA cannot run FP32.", "Choose FP16, or build for the GPU.")
    for plugin in settings.plugins:
        if not plugin.is_file():
            raise UsageError(f"There is no plugin library {plugin}.", "Check the path.")
    if toolchain is None:
        return
    for wanted, reason in (
        (settings.optimization_level is not None, toolchain.cannot_set_optimization_level),
        (settings.dla_core is not None, toolchain.cannot_use_dla),
        (settings.cudnn, toolchain.cannot_use_cudnn),
    ):
        if wanted and reason:
            raise MissingRequirement(reason, "Leave that setting out.")
    if settings.dla_core is not None and not 0 <= settings.dla_core < toolchain.dla_cores:
        raise UsageError(f"There is no DLA core {settings.dla_core}.", f"The last is {toolchain.dla_cores - 1}.")
