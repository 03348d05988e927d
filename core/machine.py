"""Facts about the computer that affect timings."""

import re
import shutil
import subprocess
from pathlib import Path

_BOARD = Path("/proc/device-tree/model")
_RELEASE = Path("/etc/nv_tegra_release")


def jetson_board() -> str | None:
    """The board's name and Jetson Linux release, or None on a PC."""
    if not _RELEASE.is_file():
        return None
    name = _BOARD.read_text(errors="replace").strip("\0\n") if _BOARD.is_file() else "Jetson"
    release = re.search(r"R(\d+).*?REVISION: ([\d.]+)", _RELEASE.read_text(errors="replace"))
    return f"{name}, Jetson Linux {release[1]}.{release[2]}" if release else name


def power_mode() -> str | None:
    """A Jetson's nvpmodel mode, or None on a PC."""
    tool = shutil.which("nvpmodel") or shutil.which("/usr/sbin/nvpmodel")
    if not tool:
        return None
    try:
        report = subprocess.run([tool, "-q"], capture_output=True, text=True, timeout=5, check=False).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    match = re.search(r"NV Power Mode: *(.+)", report)
    return match[1].strip() if match else None
