"""Warnings about what a machine will do to a build or its timings."""

from core.board.facts import Board
from core.engine.toolchain import Toolchain
from core.events import Note
from core.runner.workspace import SMALLEST
from core.settings import Settings
from core.units import format_bytes

_BUILDER_BYTES = 800 << 20  # CUDA's context and the builder's kernels
_CUDNN_BYTES = 700 << 20
_WEIGHT_COPIES = 4  # the parser's, the builder's, the GPU's and the engine's


def fit_warnings(toolchain: Toolchain, settings: Settings, weight_bytes: int) -> list[Note]:
    """For before a build. The need is a low estimate: it leaves out the tensors between the layers."""
    board, gpu = toolchain.board, toolchain.gpu
    workspace = settings.workspace_mib << 20 if settings.workspace_mib else SMALLEST
    needed = _BUILDER_BYTES + _CUDNN_BYTES * settings.cudnn + _WEIGHT_COPIES * weight_bytes
    needed += workspace if gpu and gpu.shares_memory else 0
    if board.memory_bytes and needed > board.free_bytes:
        room = f"{toolchain.machine} has {format_bytes(board.free_bytes)} free"
        remedy = "Close other programs or the desktop." if board.swap_bytes else "Close other programs, or add swap."
    elif gpu and not gpu.shares_memory and (needed := _BUILDER_BYTES + weight_bytes) > gpu.memory_bytes:
        room, remedy = f"the GPU has {format_bytes(gpu.memory_bytes)}", "Use a smaller model or a larger GPU."
    else:
        return []
    return [Note(f"This build is unlikely to fit: it needs about {format_bytes(needed)}, and {room}. {remedy}", True)]


def timing_warnings(board: Board) -> list[Note]:
    if not board.faster_mode:
        return []
    return [Note(f"Timed in the {board.power_mode} power mode, which slows the board. {power_remedy(board)}", True)]


def power_remedy(board: Board) -> str:
    return "For {1}, run sudo nvpmodel -m {0}.".format(*board.faster_mode) if board.faster_mode else ""
