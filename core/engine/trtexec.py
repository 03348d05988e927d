"""The trtexec command that builds a repaired model, in the flags of the target's own version."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from core.model.tensors import TensorSpec, format_dims
from core.repair.targets import Target
from core.settings import Settings
from core.shapes.ranges import POINTS, InputRange

_WORKSPACE_MIB = 1024  # these versions default to 16, which few models build in


def trtexec_command(
    model: Path,
    inputs: Sequence[TensorSpec],
    ranges: Sequence[InputRange],
    target: Target,
    precisions: Sequence[str],
    settings: Settings | None = None,
) -> str:
    """`precisions` are builder flags, such as FP16.

    With no output in `settings`, it is to be run in the model's folder, wherever that is copied to.
    """
    settings = settings or Settings()
    source, engine = (model, settings.output) if settings.output else (model.name, f"{model.stem}.engine")
    program = (
        "tensorrt_rtx" if target.is_rtx else "/usr/src/tensorrt/bin/trtexec" if target.before("10.16") else "trtexec"
    )
    words = [program, f"--onnx={source}", f"--saveEngine={engine}"]
    words += ["--explicitBatch"] * target.before("8.0")
    if target.before("8.4"):
        words.append(f"--workspace={settings.workspace_mib or _WORKSPACE_MIB}")
    elif settings.workspace_mib:
        words.append(f"--memPoolSize=workspace:{settings.workspace_mib}")
    known = ("FP16", "INT8", *["BF16"] * (not target.before("10"))) if target.before("11") else ()
    words += [f"--{name.lower()}" for name in precisions if name in known]
    words += _builder_flags(settings, target)
    shapes = {spec.name: spec.static_shape for spec in inputs}
    dynamic = [item for item in ranges if item.name in shapes and (item.values or shapes[item.name] is None)]
    for point in POINTS if dynamic else ():
        entries = (f"{_quoted(item.name)}:{format_dims(getattr(item.adjustable, point))}" for item in dynamic)
        words.append(f"--{point}Shapes={','.join(entries)}")
    return shlex.join(words)


def _builder_flags(settings: Settings, target: Target) -> list[str]:
    is_old, has_flags = target.before("8.6"), target.before("11")
    words = []
    if settings.optimization_level is not None and not is_old:
        words.append(f"--builderOptimizationLevel={settings.optimization_level}")
    if settings.dla_core is not None:
        words += [f"--useDLACore={settings.dla_core}", "--allowGPUFallback"]
    words += ["--tacticSources=+CUDNN"] * (settings.cudnn and has_flags and not target.before("8.0"))
    words += [f"--{'plugins' if is_old else 'staticPlugins'}={plugin}" for plugin in settings.plugins]
    return words + ["--buildOnly" if is_old else "--skipInference"] * (not settings.timing)


def _quoted(name: str) -> str:
    return f"'{name}'" if ":" in name else name
