"""The machine that builds the engines, as it was when the runner started."""

import math
import re
from dataclasses import dataclass

_JETPACKS = {
    "32.3": "4.3",
    "32.4": "4.4",
    "32.5": "4.5",
    "32.6": "4.6",
    "32.7": "4.6",
    "35.1": "5.0",
    "35": "5.1",
    "36.3": "6.0",
    "36.4.0": "6.1",
    "36.4.3": "6.2",
    "36.4.4": "6.2",
    "36.5": "6.2",
    "38.2": "7.0",
    "38.4": "7.1",
    "39.2": "7.2",
    "32": "4",
    "34": "5",
    "36": "6",
    "38": "7",
    "39": "7",
}


@dataclass(frozen=True)
class Board:
    model: str = ""  # "" on a PC
    linux: str = ""  # the Jetson Linux release
    soc: str = ""
    power_mode: str | None = None
    power_modes: tuple[tuple[str, str], ...] = ()  # the number and name of each
    offline_cores: int = 0
    clocks_pinned: bool | None = None
    memory_bytes: int = 0
    free_bytes: int = 0
    swap_bytes: int = 0  # free
    free_disk_bytes: int = 0  # for temporary files
    has_tegrastats: bool = False
    has_cuda_toolkit: bool = False
    may_use_gpu: bool = True

    @property
    def is_jetson(self) -> bool:
        return bool(self.model)

    @property
    def jetpack(self) -> str:
        parts = self.linux.split(".")
        return next(filter(None, (_JETPACKS.get(".".join(parts[:count])) for count in (3, 2, 1))), "")

    @property
    def release(self) -> str:
        linux = f"Jetson Linux {self.linux}" if self.linux else ""
        return f"JetPack {self.jetpack} ({linux})" if self.jetpack else linux

    @property
    def faster_mode(self) -> tuple[str, str] | None:
        """The board's fastest mode, if the current one is slower. Mode numbers differ between boards."""
        fastest = max(self.power_modes, key=lambda mode: _rank(mode[1]), default=None)
        return fastest if fastest and self.power_mode and _rank(fastest[1]) > _rank(self.power_mode) else None

    @property
    def has_dla_hardware(self) -> bool:
        return self.soc in ("tegra194", "tegra234") and "Nano" not in self.model


def _rank(mode: str) -> tuple[float, bool]:
    watts = re.search(r"(\d+)W", mode)
    return math.inf if "MAXN" in mode else int(watts[1]) if watts else 0, "SUPER" in mode
