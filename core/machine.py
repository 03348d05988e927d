"""The power mode of this machine. That of the runner's machine is in `Toolchain.board`."""

from core.runner.board import power_mode

__all__ = ["power_mode"]
