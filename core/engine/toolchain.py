"""The TensorRT and GPU that a runner found, and what they can do."""

from dataclasses import dataclass, field

from core.board.facts import Board
from core.folders import SETUP_COMMAND
from core.units import count_of, format_bytes


@dataclass(frozen=True)
class Gpu:
    name: str
    compute_capability: str
    memory_bytes: int
    shares_memory: bool


@dataclass(frozen=True)
class Toolchain:
    python: str
    python_version: str
    tensorrt: str
    is_rtx: bool
    named_tensors: bool
    precision_flags: bool
    optimization_levels: bool
    cudnn_tactics: bool
    dla_cores: int
    gpu: Gpu | None
    gpu_problem: str
    pycuda_problem: str
    bf16: bool = False
    tactic_heuristic: bool = False
    calibrators: bool = False
    refits: bool = False
    tensorrt_path: str = ""
    numpy_version: str = ""  # "" unless TensorRT or PyCUDA has imported it
    host: str = ""  # "" is this machine
    board: Board = field(default=Board(), compare=False)

    @property
    def name(self) -> str:
        return f"TensorRT{'-RTX' if self.is_rtx else ''} {self.tensorrt}"

    @property
    def machine(self) -> str:
        return self.host or "this machine"

    @property
    def machine_summary(self) -> str:
        board = self.board
        parts = [
            self.host,
            board.model or (self.gpu.name if self.gpu else "No GPU"),
            board.release,
            board.power_mode and f"{board.power_mode} mode",
            board.is_jetson and count_of(self.dla_cores, "DLA core"),
            f"{format_bytes(board.free_bytes)} of {format_bytes(board.memory_bytes)} free",
        ]
        return " · ".join(str(part) for part in parts if part)

    @property
    def pycuda_command(self) -> str:
        return f"enginesmith doctor --host {self.host} --install-pycuda" if self.host else SETUP_COMMAND

    @property
    def cannot_build(self) -> bool:
        return not self.gpu and not self.is_rtx

    @property
    def cannot_run(self) -> str:
        """Why engines cannot run here, or "" if they can. The properties below work alike."""
        if not self.gpu:
            return f"No NVIDIA GPU is available{f' on {self.host}' if self.host else ''}: {self.gpu_problem}."
        if self.pycuda_problem:
            remedy = f"Run {self.pycuda_command} to build it."
            return f"PyCUDA is not usable under {self.python} ({self.pycuda_problem}). {remedy}"
        return ""

    @property
    def cannot_set_optimization_level(self) -> str:
        return "" if self.optimization_levels else f"Optimisation levels need TensorRT 8.6; this is {self.name}."

    @property
    def cannot_use_bf16(self) -> str:
        is_old_gpu = self.gpu is not None and float(self.gpu.compute_capability) < 8
        return (
            "" if self.bf16 and not is_old_gpu else "BF16 needs TensorRT 10 and an Orin or another Ampere GPU or newer."
        )

    @property
    def cannot_use_dla(self) -> str:
        if self.dla_cores:
            return ""
        return f"{self.name} finds no DLA core on {self.machine}."

    @property
    def cannot_use_cudnn(self) -> str:
        return "" if self.cudnn_tactics else f"{self.name} has no cuDNN tactics."
