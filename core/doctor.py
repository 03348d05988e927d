"""Checks that a machine can build and run engines, and says how to mend what it cannot."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from core.board.advice import power_remedy
from core.board.facts import Board
from core.engine.client import RunnerClient
from core.engine.toolchain import Toolchain
from core.errors import ConnectionLost, ExitCode, Failure
from core.events import Emit
from core.folders import EXAMPLE_MODEL, SETUP_COMMAND, cache_folder
from core.runner.process import code_command
from core.settings import Settings
from core.units import count_of, format_bytes

_LITTLE = 2 << 30
_LIST_QT_PACKAGES = "from launcher.qt_libraries import missing_packages; print(*missing_packages())"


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
    """With a host, what the runner needs is checked there, and the rest here."""
    toolchain = None
    with contextlib.closing(RunnerClient(settings, emit)) as runner:
        own = (_reference_check(emit), _window_check(), _cache_check())
        try:
            toolchain = runner.toolchain
            checks = list(toolchain_checks(toolchain))
        except Failure as failure:
            if failure.exit_code is ExitCode.USAGE:
                raise
            name = "SSH" if isinstance(failure, ConnectionLost) else "TensorRT"
            checks = [Check(name, Health.BROKEN, failure.cause, failure.next_step)]
    if board := runner.board:
        checks = [*_jetson_checks(board), *checks, *_room_checks(board)]
    return Examination((*checks, *own), toolchain)


def _check(name: str, detail: str, remedy: str = "") -> Check:
    return Check(name, Health.LIMITED if remedy else Health.OK, f"{detail}." if remedy else detail, remedy)


def _jetson_checks(board: Board) -> Iterator[Check]:
    if not board.is_jetson:
        return
    yield _check("Board", ", ".join(filter(None, [board.model, board.release])))
    if not board.may_use_gpu:
        remedy = "Run sudo usermod -aG video,render $USER, and log in again."
        yield Check("GPU access", Health.BROKEN, "This user may not open the GPU.", remedy)
    yield _check("Power mode", board.power_mode or "unknown", power_remedy(board))
    if board.offline_cores:
        remedy = "ONNX Runtime can abort on such a board. If it does, choose a power mode with every core on."
        yield _check("CPU", f"{count_of(board.offline_cores, 'core')} switched off", remedy)
    if board.clocks_pinned is not None:
        follow = "follow the load; for steadier timings, run sudo jetson_clocks"
        yield _check("Clocks", "pinned" if board.clocks_pinned else follow)
    if not board.has_tegrastats:
        yield _check(
            "Sensors", "tegrastats is missing", "For charts and energy, run sudo apt install nvidia-l4t-tools."
        )


def toolchain_checks(toolchain: Toolchain) -> Iterator[Check]:
    board, version = toolchain.board, _numbers(toolchain.tensorrt)
    where = f"{toolchain.name} under {toolchain.python} (Python {toolchain.python_version})"
    if not toolchain.is_rtx and version < (8,):
        remedy = "Flash JetPack 4.6 or later, or write a model for trtexec with enginesmith fix --target."
        yield Check("TensorRT", Health.BROKEN, f"{where} is too old to build with.", remedy)
    elif board.is_jetson and toolchain.tensorrt_path and not toolchain.tensorrt_path.startswith("/usr/lib/"):
        remedy = f"Only JetPack's own matches the board. If this one came from pip, run {toolchain.python} -m pip"
        yield _check("TensorRT", f"{where}, from {toolchain.tensorrt_path}", f"{remedy} uninstall tensorrt.")
    else:
        yield _check("TensorRT", where)
    if not (gpu := toolchain.gpu):
        health = Health.LIMITED if toolchain.is_rtx else Health.BROKEN
        remedy = "Install the NVIDIA driver, to verify and time engines." if toolchain.is_rtx else "Check the driver."
        yield Check("GPU", health, toolchain.cannot_run, remedy)
        return
    facts = [gpu.name, format_bytes(gpu.memory_bytes), f"compute capability {gpu.compute_capability}"]
    yield _check("GPU", ", ".join([*facts, count_of(toolchain.dla_cores, "DLA core")]))
    if board.has_dla_hardware and not toolchain.dla_cores:
        remedy = "Choose a power mode that has it on. TensorRT 10.8 to 11.3 have no DLA support; JetPack 6 has."
        yield _check("DLA", "The board has a DLA that TensorRT does not find", remedy)
    if toolchain.pycuda_problem:
        toolkit = "sudo apt install nvidia-jetpack" if board.is_jetson else "from NVIDIA"
        first = "" if board.has_cuda_toolkit else f"Install the CUDA toolkit ({toolkit}). "
        yield _check("PyCUDA", toolchain.pycuda_problem, f"{first}Run {toolchain.pycuda_command} to build it.")
    else:
        yield _check("PyCUDA", "ready")
    numpy = _numbers(toolchain.numpy_version)
    if board.is_jetson and toolchain.numpy_version == "1.19.5":
        remedy = "Enginesmith avoids that; for your own scripts, set OPENBLAS_CORETYPE=ARMV8."
        yield _check("numpy", "1.19.5 dies with an illegal instruction on this board", remedy)
    elif not toolchain.is_rtx and version < (8, 5, 3) and (1, 24) <= numpy < (2,):
        remedy = "Enginesmith does not use it; for your own scripts, install numpy 1.23."
        yield _check("numpy", f"{toolchain.numpy_version} breaks this TensorRT's trt.nptype", remedy)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdecimal())


def _room_checks(board: Board) -> Iterator[Check]:
    remedy = "Close other programs or the desktop." if board.swap_bytes else "Close other programs, or add swap."
    memory = f"{format_bytes(board.free_bytes)} free, and {format_bytes(board.swap_bytes)} of swap"
    yield _check("Memory", memory, remedy * (board.free_bytes < _LITTLE))
    remedy = "Free some space, or set TMPDIR to a folder on a larger disk."
    disk = f"{format_bytes(board.free_disk_bytes)} free for temporary files"
    yield _check("Disk", disk, remedy * (board.free_disk_bytes < _LITTLE))


def _reference_check(emit: Emit) -> Check:
    from core.subject import open_subject

    with open_subject(EXAMPLE_MODEL, emit) as subject:
        if subject.reference.cases(subject.choose_shapes(())):
            return _check("ONNX Runtime", "runs the example model")
        remedy = f"On a Jetson, choose a power mode with every CPU core on. Otherwise run {SETUP_COMMAND}."
        return Check("ONNX Runtime", Health.LIMITED, subject.reference.problem, remedy)


def _window_check() -> Check:
    """In another process, since the only sure test of a library is to load it."""
    listed = subprocess.run(code_command(sys.executable, _LIST_QT_PACKAGES), capture_output=True, text=True, check=True)
    if missing := listed.stdout.strip():
        return _check("Window", "Qt lacks system libraries", f"Run sudo apt install {missing}.")
    return _check("Window", "Qt has its system libraries")


def _cache_check() -> Check:
    folder = cache_folder()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return _check("Cache", str(folder))
    return _check("Cache", f"{folder} is not writable", "Make it writable, for faster rebuilds.")
