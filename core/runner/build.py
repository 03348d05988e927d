"""Parses an ONNX file and builds an engine from it."""

import contextlib
from typing import Any, Dict, List, Optional, Tuple

from .calibration import make_calibrator
from .constraints import constrain, hold_to_half
from .device_queries import remembered_attributes
from .library import Library, dims_of, dtype_name
from .protocol import Message, RequestError
from .timing_cache import TimingCache
from .workspace import automatic_workspace


def parse(library: Library, model: str) -> Tuple[Any, Any]:
    """The network, and the parser that owns its weights."""
    network = library.builder().create_network(library.network_flags)
    parser = library.trt.OnnxParser(network, library.logger)
    if parser.parse_from_file(model):
        return network, parser
    errors = [parser.get_error(index) for index in range(parser.num_errors)]
    if not errors:
        raise library.failure("parse", "the parser gave no reason")
    raise RequestError("parse", errors[0].desc(), [_describe_error(error) for error in errors])


def build(
    library: Library,
    model: str,
    engine: str,
    ranges: Dict[str, Message],
    flags: List[str],
    constraints: Dict[str, bool],
    calibration: Optional[str],
    workspace_bytes: Optional[int],
    optimization_level: Optional[int],
    dla_core: Optional[int],
    cudnn: bool,
    half_only: bool,
    timing_runs: Optional[int],
) -> Message:
    trt, builder = library.trt, library.builder()
    network, _parser = parse(library, model)
    config = builder.create_builder_config()
    # TensorRT 8.5 wants a profile, even an empty one, when an output's size depends on the data.
    profile = _make_profile(builder, network, ranges)
    config.add_optimization_profile(profile)

    workspace_bytes = workspace_bytes or automatic_workspace(library.gpu)
    if library.memory_pools:
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace_bytes)
    else:
        config.max_workspace_size = workspace_bytes
    config.clear_flag(trt.BuilderFlag.TF32)
    for flag in flags:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    if constraints:
        constrain(trt, network, config, constraints)
    half_only = half_only and builder.platform_has_fast_fp16
    if half_only:
        hold_to_half(trt, network, config)
    if timing_runs:
        config.avg_timing_iterations = timing_runs
    if optimization_level is not None:
        config.builder_optimization_level = optimization_level
    if dla_core is not None:
        config.default_device_type = trt.DeviceType.DLA
        config.DLA_core = dla_core
        config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
    if library.cudnn_tactics:
        bit = 1 << int(trt.TacticSource.CUDNN)
        config.set_tactic_sources(config.get_tactic_sources() | bit if cudnn else config.get_tactic_sources() & ~bit)
    if library.detailed_layers:
        config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    if library.progress_monitor:
        config.progress_monitor = _monitor = _make_monitor(library)
    cache = TimingCache(library, config) if library.timing_cache else None

    with contextlib.ExitStack() as stack:
        if calibration:
            batches = stack.enter_context(open(calibration, "rb"))
            config.int8_calibrator = _calibrator = make_calibrator(library, network, ranges, batches)
            config.set_calibration_profile(profile)
        if library.gpu:
            stack.enter_context(remembered_attributes())
        plan = builder.build_serialized_network(network, config)
        if plan is None and half_only:  # some layer has no FP16 kernel
            library.errors.clear()
            config.clear_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
            plan = builder.build_serialized_network(network, config)
    if cache:
        cache.save()
    if plan is None:
        raise library.failure("build", "the builder gave no reason")
    with open(engine, "wb") as file:
        file.write(plan)
    return {
        "workspace_bytes": workspace_bytes,
        "inputs": [_describe_tensor(network.get_input(index)) for index in range(network.num_inputs)],
        "outputs": [_describe_tensor(network.get_output(index)) for index in range(network.num_outputs)],
    }


def _make_profile(builder: Any, network: Any, ranges: Dict[str, Message]) -> Any:
    profile = builder.create_optimization_profile()
    for index in range(network.num_inputs):
        tensor = network.get_input(index)
        wanted = ranges[tensor.name]
        if tensor.is_shape_tensor:
            if not wanted["values"]:
                raise RequestError("shape-values", tensor.name)
            profile.set_shape_input(tensor.name, *wanted["values"])
        elif -1 in dims_of(tensor):
            profile.set_shape(tensor.name, *wanted["shapes"])
    return profile


def _describe_tensor(tensor: Any) -> Message:
    return {"name": tensor.name, "dtype": dtype_name(tensor.dtype), "dims": dims_of(tensor)}


def _describe_error(error: Any) -> Message:
    name = error.node_name() if hasattr(error, "node_name") else ""
    return {"index": error.node(), "name": name, "text": error.desc(), "function": error.func()}


def _make_monitor(library: Library) -> Any:
    phases: List[List[Any]] = []  # name, steps done, steps; outermost first

    class Monitor(library.trt.IProgressMonitor):  # type: ignore[name-defined,misc]
        def phase_start(self, name: str, parent: Optional[str], steps: int) -> None:
            phases.append([name, 0, max(steps, 1)])

        def phase_finish(self, name: str) -> None:
            phases[:] = [phase for phase in phases if phase[0] != name]

        def step_complete(self, name: str, step: int) -> bool:
            fraction = 0.0
            for phase in reversed(phases):
                if phase[0] == name:
                    phase[1] = step + 1
                fraction = min((phase[1] + fraction) / phase[2], 1.0)
            library.notify({"event": "progress", "fraction": fraction, "detail": name})
            return True

    return Monitor()
