"""Checks that this machine can build and run engines, and says how to mend what it cannot."""

import contextlib
import tempfile
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from core.engine.client import probe_toolchain
from core.engine.toolchain import Toolchain
from core.errors import ExitCode, Failure
from core.events import Emit
from core.folders import EXAMPLE_MODEL, cache_folder
from core.machine import jetson_board, power_mode
from core.runner.workspace import available_host_memory
from core.settings import Settings
from core.subject import open_subject
from core.units import count_of, format_bytes


class Health(str, Enum):
    OK = "ok"
    LIMITED = "limited"  # engines still build
    BROKEN = "broken"


@dataclass(frozen=True)
class Check:
    name: str
    health: Health
    detail: str
    remedy: str = ""


@dataclass(frozen=True)
class Examination:
    checks: tuple[Check, ...]
    toolchain: Toolchain | None

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.MISSING if any(check.health is Health.BROKEN for check in self.checks) else ExitCode.DONE


def examine_machine(settings: Settings, emit: Emit) -> Examination:
    checks, toolchain = [], None
    if board := jetson_board():
        checks.append(Check("Board", Health.OK, f"{board}, power mode {power_mode() or 'unknown'}"))
    try:
        toolchain = probe_toolchain(settings, emit)
    except Failure as failure:
        if failure.exit_code is ExitCode.USAGE:
            raise
        checks.append(Check("TensorRT", Health.BROKEN, failure.cause, failure.next_step))
    else:
        checks += _toolchain_checks(toolchain)
    return Examination((*checks, _reference_check(emit), _memory_check(), _cache_check()), toolchain)


def _toolchain_checks(toolchain: Toolchain) -> list[Check]:
    where = f"{toolchain.name} under {toolchain.python} (Python {toolchain.python_version})"
    checks = [Check("TensorRT", Health.OK, where)]
    if not (gpu := toolchain.gpu):
        health = Health.LIMITED if toolchain.is_rtx else Health.BROKEN
        remedy = "Install the NVIDIA driver, to verify and time engines." if toolchain.is_rtx else "Check the driver."
        return [*checks, Check("GPU", health, toolchain.cannot_run, remedy)]
    facts = [gpu.name, format_bytes(gpu.memory_bytes), f"compute capability {gpu.compute_capability}"]
    checks.append(Check("GPU", Health.OK, ", ".join([*facts, count_of(toolchain.dla_cores, "DLA core")])))
    if toolchain.pycuda_problem:
        remedy = "Install the CUDA toolkit and run scripts/setup, to verify and time engines."
        return [*checks, Check("PyCUDA", Health.LIMITED, toolchain.pycuda_problem, remedy)]
    return [*checks, Check("PyCUDA", Health.OK, "ready")]


def _reference_check(emit: Emit) -> Check:
    with open_subject(EXAMPLE_MODEL, emit) as subject:
        if subject.reference.cases(subject.choose_shapes(())):
            return Check("ONNX Runtime", Health.OK, "runs the example model")
        remedy = "On a Jetson, choose a power mode with every CPU core on. Otherwise run scripts/setup."
        return Check("ONNX Runtime", Health.LIMITED, subject.reference.problem, remedy)


def _memory_check() -> Check:
    free = available_host_memory()
    if free < 2 << 30:
        return Check("Memory", Health.LIMITED, f"{format_bytes(free)} free", "Close other programs, or add swap.")
    return Check("Memory", Health.OK, f"{format_bytes(free)} free")


def _cache_check() -> Check:
    folder: Path = cache_folder()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return Check("Cache", Health.OK, str(folder))
    return Check("Cache", Health.LIMITED, f"{folder} is not writable", "Make it writable, for faster rebuilds.")
