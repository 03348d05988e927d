"""Builds one engine from a model, at one precision."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from core.child import ChildDied
from core.engine.client import RunnerClient, Written
from core.engine.failures import explain_build
from core.model.tensors import TensorSpec
from core.model.walk import all_nodes
from core.model.workbench import Workbench
from core.precision.half import to_half
from core.runner.protocol import Message, RequestError
from core.settings import Precision, Settings
from core.shapes.ranges import InputRange


@dataclass(frozen=True)
class Build:
    path: Path
    precision: Precision
    workspace_bytes: int
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]


def build_engine(
    runner: RunnerClient,
    workbench: Workbench,
    model: onnx.ModelProto,
    ranges: Sequence[InputRange],
    precision: Precision,
    settings: Settings,
) -> Build:
    toolchain = runner.toolchain
    operators = {node.op_type for node in all_nodes(model.graph.node)}
    flags = []
    if precision is Precision.FP16:
        flags += ["TF32", "FP16"] if toolchain.precision_flags else ["TF32"]
        model = model if toolchain.precision_flags else to_half(model, workbench)
    if toolchain.precision_flags and operators & {"QuantizeLinear", "DequantizeLinear"}:
        flags.append("INT8")
    path = workbench.new_path(".engine")
    try:
        built = runner.call(
            "build",
            model=workbench.write(model),
            engine=Written(path),
            ranges={item.name: {"shapes": item.shapes, "values": item.values} for item in ranges},
            flags=flags,
            workspace_bytes=settings.workspace_mib and settings.workspace_mib << 20,
            optimization_level=settings.optimization_level,
            dla_core=settings.dla_core,
            # TensorRT 8's plugin for it crashes without a cuDNN handle.
            cudnn=settings.cudnn or (toolchain.tensorrt.startswith("8.") and "InstanceNormalization" in operators),
        )
    except (RequestError, ChildDied) as error:
        failure = explain_build(error, model, toolchain, runner.log)
        runner.close()
        raise failure from error
    return Build(path, precision, built["workspace_bytes"], port_specs(built["inputs"]), port_specs(built["outputs"]))


def port_specs(ports: Sequence[Message]) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(port["name"], port["dtype"], tuple(None if size < 0 else size for size in port["dims"]))
        for port in ports
    )
