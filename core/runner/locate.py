"""Finds the Python that owns TensorRT. The launcher uses this too, before anything is installed."""

import os
import subprocess
import sys
from typing import List, NamedTuple, Optional

from .driver import driver_installed

TENSORRT = "tensorrt"
TENSORRT_RTX = "tensorrt_rtx"
PYTHON_VARIABLE = "ENGINESMITH_PYTHON"

_LIST_MODULES = (
    "import sys; del sys.path[0]; from importlib.util import find_spec;"
    "print(*[name for name in {!r} if find_spec(name) and find_spec(name).origin not in (None, 'namespace')])"
).format((TENSORRT, TENSORRT_RTX))


class Installation(NamedTuple):
    python: str
    module: str


def candidate_pythons(own: str = sys.executable) -> List[str]:
    """The chosen Python if there is one; otherwise ours, the system's, then each one on PATH."""
    if os.environ.get(PYTHON_VARIABLE):
        return [os.environ[PYTHON_VARIABLE]]
    folders = ["/usr/bin"] + [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    pythons = [own] + [os.path.join(os.path.realpath(folder), "python3") for folder in folders]
    return [python for python in sorted(set(pythons), key=pythons.index) if os.access(python, os.X_OK)]


def find_installation(pythons: List[str]) -> Optional[Installation]:
    """Prefers TensorRT proper, except with no driver, where only TensorRT-RTX can build."""
    preferred = TENSORRT if driver_installed() else TENSORRT_RTX
    fallback = None
    for python in pythons:
        modules = _modules_of(python)
        if preferred in modules:
            return Installation(python, preferred)
        if modules and not fallback:
            fallback = Installation(python, modules[0])
    return fallback


def _modules_of(python: str) -> List[str]:
    try:
        listed = subprocess.check_output(
            [python, "-c", _LIST_MODULES], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=20
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return [name for name in (TENSORRT, TENSORRT_RTX) if name.encode() in listed.split()]
