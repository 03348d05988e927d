"""The trtexec command that builds a repaired model, in the flags of the target's own version."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from core.model.tensors import TensorSpec, format_dims
from core.repair.targets import Target
from core.shapes.ranges import POINTS, InputRange

_WORKSPACE_MIB = 1024  # these versions default to 16, which few models build in


def trtexec_command(
    model: Path, inputs: Sequence[TensorSpec], ranges: Sequence[InputRange], target: Target, fp16: bool
) -> str:
    program = (
        "tensorrt_rtx" if target.is_rtx else "/usr/src/tensorrt/bin/trtexec" if target.before("10.16") else "trtexec"
    )
    words = [program, f"--onnx={model.name}", f"--saveEngine={model.stem}.engine"]
    words += ["--explicitBatch"] * target.before("8.0")
    words += [f"--workspace={_WORKSPACE_MIB}"] * target.before("8.4")
    words += ["--fp16"] * (fp16 and target.before("11"))
    shapes = {spec.name: spec.static_shape for spec in inputs}
    dynamic = [item for item in ranges if item.name in shapes and (item.values or shapes[item.name] is None)]
    for point in POINTS if dynamic else ():
        entries = (f"{_quoted(item.name)}:{format_dims(getattr(item.adjustable, point))}" for item in dynamic)
        words.append(f"--{point}Shapes={','.join(entries)}")
    return shlex.join(words)


def _quoted(name: str) -> str:
    return f"'{name}'" if ":" in name else name
