"""The whole set-up, as scripts/setup runs it."""

import fcntl
import os
import platform
import shutil
import sys
from typing import Callable

from launcher import nvidia, qt_libraries
from launcher.pythons import NETWORK_REMEDY, ensure_environment
from launcher.steps import SetupError, run_step, say

_REQUIREMENTS = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "requirements.txt")
_MISSING, _CANCELLED = 4, 130


def prepare(environment: str) -> None:
    _check_system()
    say("Preparing Enginesmith in {}. This happens once.".format(environment))
    python = ensure_environment(environment)
    run_step("Installing packages", [python, "-m", "pip", "install", "-r", _REQUIREMENTS], NETWORK_REMEDY)
    _if_possible(qt_libraries.ensure_installed)
    try:
        installation = nvidia.ensure_tensorrt(python)
    except SetupError as error:
        if platform.machine() == "x86_64":
            raise
        say(str(error))  # models can still be inspected
    else:
        _if_possible(lambda: nvidia.ensure_pycuda(installation.python, environment))
    shutil.copyfile(_REQUIREMENTS, os.path.join(environment, "ready"))


def main() -> int:
    environment = os.path.abspath(sys.argv[1])
    try:
        os.makedirs(environment, exist_ok=True)
        with open(os.path.join(environment, "lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # a second double-click waits for the first
            prepare(environment)
    except SetupError as error:
        say(str(error))
        return _MISSING
    except OSError as error:
        say("{}. Set ENGINESMITH_ENV to a folder that you can write to.".format(error))
        return _MISSING
    except KeyboardInterrupt:
        return _CANCELLED
    return 0


def _check_system() -> None:
    glibc = tuple(int(part) for part in (os.confstr("CS_GNU_LIBC_VERSION") or " 0").split()[-1].split(".")[:2])
    if glibc < ((2, 31) if platform.machine() == "aarch64" else (2, 28)):
        raise SetupError("This system is too old for Qt 6. Enginesmith needs JetPack 5, or Ubuntu 20.04 on a PC.")


def _if_possible(step: Callable[[], None]) -> None:
    """Without these parts some of the application still works."""
    try:
        step()
    except SetupError as error:
        say(str(error))
