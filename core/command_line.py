"""Settings as the command that would apply them."""

import dataclasses
import shlex
from collections.abc import Sequence
from enum import Enum
from pathlib import Path

from core.engine.trtexec import trtexec_command
from core.model.tensors import TensorSpec, format_dims
from core.repair.findings import Action, Diagnosis
from core.repair.targets import Target
from core.settings import Precision, Settings
from core.shapes.ranges import InputRange, ShapeRequest

# Any other setting's option is its own name.
_OPTIONS = {
    "shapes": "shape",
    "workspace_mib": "workspace",
    "dla_core": "dla",
    "plugins": "plugin",
    "repair": "no-repair",
    "timing": "no-timing",
    "cut_inputs": "cut-input",
    "cut_outputs": "cut-output",
}


def option_words(settings: Settings) -> list[str]:
    """Only for what differs from the defaults."""
    words = []
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if value == field.default:
            continue
        option = f"--{_OPTIONS.get(field.name, field.name.replace('_', '-'))}"
        if isinstance(value, bool):
            words.append(option)
            continue
        for item in value if isinstance(value, tuple) else [value]:
            text = format_budget(item) if field.name == "budget" else _text_of(item)
            words += [f"{option}={text}"] if text.startswith("-") else [option, text]
    return words


def format_budget(share: float) -> str:
    return f"{share * 100:.14g}"


def convert_command(model: Path, settings: Settings) -> str:
    return shlex.join(["enginesmith", "convert", str(model), *option_words(settings)])


def trtexec_commands(
    model: Path,
    settings: Settings,
    inputs: Sequence[TensorSpec],
    ranges: Sequence[InputRange],
    diagnosis: Diagnosis,
    target: Target,
) -> tuple[str, str]:
    """The trtexec line, after the `fix` that it needs, if any; and a sentence on what it leaves out."""
    half = settings.precision is Precision.FP16
    half_graph = half and not target.before("11")
    is_changed = any(finding.action is Action.REPAIRED for finding in diagnosis.findings) or half_graph
    commands, source = [], model
    if is_changed or settings.cut_inputs or settings.cut_outputs or model.suffix.lower() != ".onnx":
        source = model.with_name(f"{model.stem}.repaired.onnx")
        kept = {name: getattr(settings, name) for name in ("shapes", "skip", "cut_inputs", "cut_outputs", "plugins")}
        fixing = Settings(Precision.FP16 if half_graph else Precision.AUTO, target=target.key, output=source, **kept)
        commands.append(shlex.join(["enginesmith", "fix", str(model), *option_words(fixing)]))
    # An engine of trtexec's under our own name would replace a verified one, and no longer match its record.
    output = settings.output or model.with_name(f"{model.stem}.trtexec.engine")
    flags = [settings.precision.label] * (half or settings.precision is Precision.BF16)
    commands.append(
        trtexec_command(source, inputs, ranges, target, flags, dataclasses.replace(settings, output=output))
    )
    gaps = ["verify the engine"]
    gaps += ["choose a precision, so this is FP32"] * (settings.precision in (Precision.AUTO, Precision.BEST))
    gaps += ["calibrate on samples, so this is FP32"] * (settings.precision is Precision.INT8)
    gaps += ["make it camera-ready"] * bool(settings.camera)
    return " && ".join(commands), f"trtexec does not {', nor '.join(gaps)}."


def _text_of(value: object) -> str:
    if isinstance(value, ShapeRequest):
        shapes = value.range[:1] if len(set(value.range)) == 1 else value.range
        return f"{value.name}={','.join(map(format_dims, shapes))}"
    return str(value.value if isinstance(value, Enum) else value)
