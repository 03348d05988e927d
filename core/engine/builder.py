"""Makes one engine from one precision plan."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from core.cache import key_of
from core.child import ChildDied
from core.engine.client import RunnerClient, Written
from core.engine.failures import explain_build
from core.engine.identity import toolchain_key
from core.engine.makeup import Makeup
from core.engine.refit import Refitter
from core.engine.shared_kernels import with_scalars_folded, with_scalars_spread
from core.engine.toolchain import Toolchain
from core.model.tensors import TensorSpec
from core.model.walk import all_nodes
from core.model.workbench import Workbench
from core.precision.plan import Plan
from core.runner.protocol import Message, RequestError
from core.settings import Precision, Settings
from core.shapes.ranges import InputRange

_QUICK_LEVEL = 2
_TIMING_RUNS = 8  # a desktop GPU's kernels take microseconds, and one run of each picks among them by chance


@dataclass(frozen=True)
class Build:
    path: Path
    plan: Plan
    workspace_bytes: int
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    is_refitted: bool
    offer_for_refits: Callable[[], None]  # for when it has proved right


def build_engine(
    runner: RunnerClient, workbench: Workbench, plan: Plan, ranges: Sequence[InputRange], settings: Settings
) -> Build:
    toolchain, path = runner.toolchain, workbench.new_path(".engine")
    model = plan.model if toolchain.precision_flags else plan.typed_model(workbench)
    if not toolchain.optimization_levels:
        model = with_scalars_folded(model, workbench, {*plan.keep_float, *plan.always_float})
        model = with_scalars_spread(model, workbench) if settings.quick else model
    makeup = Makeup(model)
    options, refitter = _options(plan, ranges, settings, toolchain, makeup), None
    if toolchain.refits and _may_save_time(settings, toolchain) and makeup.refits_for_free:
        options["flags"].append("REFIT")
        refitter = Refitter(model, workbench, key_of(toolchain_key(toolchain, settings), repr(options)))
    refitted = refitter.refit(runner, path) if refitter and not settings.rebuild else None
    built = refitted or _build(runner, model, model=workbench.write(model), engine=Written(path), **options)
    offer = functools.partial(refitter.offer, path, built) if refitter else lambda: None
    ports = port_specs(built["inputs"]), port_specs(built["outputs"])
    return Build(path, plan, built["workspace_bytes"], *ports, refitted is not None, offer)


def port_specs(ports: Sequence[Message]) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(port["name"], port["dtype"], tuple(None if size < 0 else size for size in port["dims"]))
        for port in ports
    )


def _build(runner: RunnerClient, proto: onnx.ModelProto, **arguments: object) -> Message:
    try:
        return runner.call("build", None, **arguments)
    except (RequestError, ChildDied) as error:
        failure = explain_build(error, proto, runner.toolchain, runner.log)
        runner.reset()
        raise failure from error


def _may_save_time(settings: Settings, toolchain: Toolchain) -> bool:
    """Even what is all but free is not for someone who asked for the last bit of speed."""
    wants_speed = settings.precision in (Precision.INT8, Precision.BEST)
    return not (toolchain.cannot_run or settings.dla_core is not None or wants_speed)


def _options(
    plan: Plan, ranges: Sequence[InputRange], settings: Settings, toolchain: Toolchain, makeup: Makeup
) -> Message:
    is_half = plan.precision is Precision.FP16 and toolchain.precision_flags
    # The builder times a transformer as a whole, by its launches, and can take TF32 for faster than FP16.
    allows_tf32 = plan.precision is not Precision.FP32 and not (is_half and makeup.is_mostly_products)
    flags = ["TF32"] * allows_tf32 + plan.flags() * toolchain.precision_flags
    level = settings.optimization_level
    if settings.quick and toolchain.optimization_levels:
        level = _QUICK_LEVEL if level is None else level
    elif settings.quick and toolchain.tactic_heuristic:
        flags.append("ENABLE_TACTIC_HEURISTIC")
    # TensorRT 8's plugin for it crashes without a cuDNN handle.
    normalises = any(node.op_type == "InstanceNormalization" for node in all_nodes(plan.model.graph.node))
    constraints = plan.constraints() if toolchain.precision_flags and flags else {}
    saves_time = _may_save_time(settings, toolchain) and not toolchain.optimization_levels
    half_only = is_half and not constraints and (settings.quick or (saves_time and makeup.is_plain))
    is_desktop = toolchain.gpu is not None and not toolchain.gpu.shares_memory
    return {
        "ranges": {item.name: {"shapes": item.shapes, "values": item.values} for item in ranges},
        "flags": flags,
        "constraints": constraints,
        "half_only": half_only,
        "timing_runs": _TIMING_RUNS if half_only and is_desktop and not settings.quick else None,
        "calibration": plan.calibration,
        "workspace_bytes": settings.workspace_mib and settings.workspace_mib << 20,
        "optimization_level": level,
        "dla_core": settings.dla_core,
        "cudnn": settings.cudnn or (toolchain.tensorrt.startswith("8.") and normalises),
    }
