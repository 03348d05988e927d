"""Facts about the machine that the runner is on. None of them needs TensorRT or root."""

import glob
import os
import re
import shutil
import subprocess
import tempfile
from typing import Dict, Optional

from .protocol import Message

# Where the board's /etc, /proc, /sys and /usr are, for a container that has them mounted elsewhere.
ROOT_VARIABLE = "ENGINESMITH_BOARD_ROOT"

_GPU_DEVICES = ("/dev/nvmap", "/dev/nvhost-ctrl-gpu", "/dev/nvgpu/igpu0/ctrl")


def describe_board() -> Message:
    release = re.search(r"R(\d+).*?REVISION: ([\d.]+)", _read("/etc/nv_tegra_release"))
    soc = re.search(r"tegra\d+", _read("/proc/device-tree/compatible"))
    memory = memory_info()
    return {
        "model": (_read("/proc/device-tree/model").strip("\0\n") or "Jetson") if release or soc else "",
        "linux": "{}.{}".format(*release.groups()) if release else "",
        "soc": soc.group() if soc else "",
        "power_mode": power_mode(),
        "power_modes": re.findall(r"(?m)^\s*<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)", _read("/etc/nvpmodel.conf")),
        "offline_cores": _offline_cores(),
        "clocks_pinned": _clocks_pinned(),
        "memory_bytes": memory["MemTotal"],
        "free_bytes": memory["MemAvailable"],
        "swap_bytes": memory.get("SwapFree", 0),
        "free_disk_bytes": shutil.disk_usage(tempfile.gettempdir()).free,
        "has_tegrastats": find_tool("/usr/bin/tegrastats") is not None,
        "has_cuda_toolkit": bool(shutil.which("nvcc") or glob.glob(_path("/usr/local/cuda*/include/cuda.h"))),
        "may_use_gpu": all(os.access(path, os.W_OK) for path in map(_path, _GPU_DEVICES) if os.path.exists(path)),
    }


def memory_info() -> Dict[str, int]:
    return {name: int(kib) << 10 for name, kib in re.findall(r"(\w+):\s+(\d+) kB", _read("/proc/meminfo"))}


def power_mode() -> Optional[str]:
    """A Jetson's nvpmodel mode, or None on a PC."""
    tool = find_tool("/usr/sbin/nvpmodel")
    if not tool:
        return None
    try:
        quiet = subprocess.DEVNULL
        report = subprocess.run([tool, "-q"], stdin=quiet, stdout=subprocess.PIPE, stderr=quiet, timeout=5).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    match = re.search(r"NV Power Mode: *(.+)", report.decode(errors="replace"))
    return match.group(1).strip() if match else None


def find_tool(usual_path: str) -> Optional[str]:
    return shutil.which(os.path.basename(usual_path)) or shutil.which(_path(usual_path))


def _offline_cores() -> int:
    return sum(_text(path).strip() == "0" for path in glob.glob(_path("/sys/devices/system/cpu/cpu[0-9]*/online")))


def _clocks_pinned() -> Optional[bool]:
    """jetson_clocks raises the GPU's lowest frequency to its highest."""
    for folder in sorted(glob.glob(_path("/sys/class/devfreq/*"))):
        if re.search(r"gpu|\.g[a-z]1[01]b", os.path.basename(folder)):
            return _text(folder + "/min_freq") == _text(folder + "/max_freq")
    return None


def _path(path: str) -> str:
    return os.environ.get(ROOT_VARIABLE, "") + path


def _read(path: str) -> str:
    return _text(_path(path)) or _text(path)


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
