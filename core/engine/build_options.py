"""What the builder is asked for, given the plan, the settings and what the model is made of."""

from collections.abc import Sequence

from core.engine.makeup import Makeup
from core.engine.toolchain import Toolchain
from core.model.walk import all_nodes
from core.precision.plan import Plan
from core.runner.protocol import Message
from core.settings import Precision, Settings
from core.shapes.ranges import InputRange

_QUICK_LEVEL = 2
_TIMING_RUNS = 8  # a desktop GPU's kernels take microseconds, and one run of each picks among them by chance


class BuildOptions:
    def __init__(self, plan: Plan, settings: Settings, toolchain: Toolchain, makeup: Makeup) -> None:
        self._plan = plan
        self._settings = settings
        self._toolchain = toolchain
        self._makeup = makeup
        self._is_half = plan.precision is Precision.FP16 and toolchain.precision_flags
        self._flags = self._precision_flags() + self._quick_flags()
        self._constraints = plan.constraints() if toolchain.precision_flags and self._flags else {}

    @property
    def may_refit(self) -> bool:
        return self._toolchain.refits and self._may_save_time

    @property
    def may_compile_head(self) -> bool:
        """Later versions choose for themselves what to compile."""
        return self.may_refit and not (self._toolchain.optimization_levels or self._constraints)

    def message(self, ranges: Sequence[InputRange], refittable: bool) -> Message:
        settings, gpu, half_only = self._settings, self._toolchain.gpu, self._is_half_only()
        is_desktop = gpu is not None and not gpu.shares_memory
        return {
            "ranges": {item.name: {"shapes": item.shapes, "values": item.values} for item in ranges},
            "flags": self._flags + ["REFIT"] * refittable,
            "constraints": self._constraints,
            "half_only": half_only,
            "timing_runs": _TIMING_RUNS if half_only and is_desktop and not settings.quick else None,
            "calibration": self._plan.calibration,
            "workspace_bytes": settings.workspace_mib and settings.workspace_mib << 20,
            "optimization_level": self._level(),
            "dla_core": settings.dla_core,
            "cudnn": settings.cudnn or self._needs_cudnn(),
        }

    @property
    def _may_save_time(self) -> bool:
        """Even what is all but free is not for someone who asked for the last bit of speed."""
        wants_speed = self._settings.precision in (Precision.INT8, Precision.BEST)
        return not (self._toolchain.cannot_run or self._settings.dla_core is not None or wants_speed)

    def _precision_flags(self) -> list[str]:
        # The builder times a transformer as a whole, by its launches, and can take TF32 for faster than FP16.
        bars_tf32 = self._plan.precision is Precision.FP32 or (self._is_half and self._makeup.is_mostly_products)
        return ["TF32"] * (not bars_tf32) + self._plan.flags() * self._toolchain.precision_flags

    def _quick_flags(self) -> list[str]:
        has_heuristic = self._toolchain.tactic_heuristic and not self._toolchain.optimization_levels
        return ["ENABLE_TACTIC_HEURISTIC"] * (self._settings.quick and has_heuristic)

    def _level(self) -> int | None:
        level = self._settings.optimization_level
        return _QUICK_LEVEL if level is None and self._settings.quick and self._toolchain.optimization_levels else level

    def _is_half_only(self) -> bool:
        if not self._is_half or self._constraints:
            return False
        saves_time = self._may_save_time and not self._toolchain.optimization_levels
        return self._settings.quick or (saves_time and self._makeup.is_plain)

    def _needs_cudnn(self) -> bool:
        """TensorRT 8's plugin for this operator crashes without a cuDNN handle."""
        kinds = (node.op_type for node in all_nodes(self._plan.model.graph.node))
        return self._toolchain.tensorrt.startswith("8.") and "InstanceNormalization" in kinds
