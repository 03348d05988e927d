"""Makes one engine from one precision plan."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from core.cache import key_of
from core.child import ChildDied
from core.engine.build_options import BuildOptions
from core.engine.client import RunnerClient, Written
from core.engine.compiled_head import with_head_compiled
from core.engine.failures import explain_build
from core.engine.identity import toolchain_key
from core.engine.makeup import Makeup
from core.engine.refit import Refitter
from core.engine.shared_kernels import with_scalars_folded, with_scalars_spread
from core.errors import Refused
from core.model.tensors import TensorSpec
from core.model.workbench import Workbench
from core.precision.plan import Plan
from core.runner.protocol import Message, RequestError
from core.settings import Settings
from core.shapes.ranges import InputRange


@dataclass(frozen=True)
class Build:
    path: Path
    plan: Plan
    workspace_bytes: int
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    is_refitted: bool
    took_shortcut: bool  # so that a fault may be the shortcut's, and not the plan's
    offer_for_refits: Callable[[], None]  # for when it has proved right


def build_engine(
    runner: RunnerClient,
    workbench: Workbench,
    plan: Plan,
    ranges: Sequence[InputRange],
    settings: Settings,
    shortcuts: bool = False,
) -> Build:
    """`shortcuts` allows a refit and a compiled head, for a caller that will verify the engine."""
    toolchain, path = runner.toolchain, workbench.new_path(".engine")
    model = plan.model if toolchain.precision_flags else plan.typed_model(workbench)
    if not toolchain.optimization_levels:
        model = with_scalars_folded(model, workbench, {*plan.keep_float, *plan.always_float})
        model = with_scalars_spread(model, workbench) if settings.quick else model
    makeup = Makeup(model)
    options = BuildOptions(plan, settings, toolchain, makeup)
    is_fixed = all(item.shapes.is_fixed for item in ranges)
    if head := makeup.head_to_compile if shortcuts and is_fixed and options.may_compile_head else []:
        model = with_head_compiled(model, workbench, head)
    refittable = options.may_refit and (bool(head) or makeup.refits_for_free)
    message = options.message(ranges, refittable)
    refitter = (
        Refitter(model, workbench, key_of(toolchain_key(toolchain, settings), repr(message))) if refittable else None
    )
    refitted = refitter.refit(runner, path) if refitter and shortcuts and not settings.rebuild else None
    try:
        built = refitted or _build(runner, model, model=workbench.write(model), engine=Written(path), **message)
    except Refused:
        if not head:
            raise
        return build_engine(runner, workbench, plan, ranges, settings)
    offer = functools.partial(refitter.offer, path, built) if refitter else lambda: None
    ports = port_specs(built["inputs"]), port_specs(built["outputs"])
    return Build(path, plan, built["workspace_bytes"], *ports, bool(refitted), bool(refitted or head), offer)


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
