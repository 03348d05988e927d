"""The TensorRT and GPU that a runner found, and what they can do."""

from dataclasses import dataclass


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
    layer_precisions: bool = False
    calibrators: bool = False
    refits: bool = False

    @property
    def name(self) -> str:
        return f"TensorRT{'-RTX' if self.is_rtx else ''} {self.tensorrt}"

    @property
    def cannot_build(self) -> bool:
        return not self.gpu and not self.is_rtx

    @property
    def cannot_run(self) -> str:
        """Why engines cannot run here, or "" if they can. The properties below work alike."""
        if not self.gpu:
            return f"No NVIDIA GPU is available: {self.gpu_problem}."
        if self.pycuda_problem:
            return f"PyCUDA is not usable under {self.python} ({self.pycuda_problem}). Run scripts/setup to build it."
        return ""

    @property
    def cannot_set_optimization_level(self) -> str:
        return "" if self.optimization_levels else f"Optimisation levels need TensorRT 8.6; this is {self.name}."

    @property
    def cannot_use_dla(self) -> str:
        if self.dla_cores:
            return ""
        return f"{self.name} finds no DLA core on this machine."

    @property
    def cannot_use_cudnn(self) -> str:
        return "" if self.cudnn_tactics else f"{self.name} has no cuDNN tactics."
