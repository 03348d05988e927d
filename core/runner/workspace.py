"""How much memory the builder may use."""

from typing import Any, Dict, Optional

from . import driver
from .board import memory_info

SMALLEST = 256 << 20


def available_host_memory() -> int:
    return memory_info()["MemAvailable"]


def workspace_for(free_bytes: int, shares_memory: bool) -> int:
    """A power of two, so that small changes in free memory do not change the engine."""
    # On a Jetson the builder's own allocations come out of the same memory.
    share = max(free_bytes // (3 if shares_memory else 2), SMALLEST)
    return 1 << (share.bit_length() - 1)


def automatic_workspace(gpu: Optional[Dict[str, Any]]) -> int:
    if gpu and not gpu["shares_memory"]:
        return workspace_for(driver.free_gpu_memory(), False)
    return workspace_for(available_host_memory(), True)  # CUDA's own figure is only an estimate on Tegra
