"""The whole set-up, as scripts/setup runs it."""

import fcntl
import os
import platform
import shutil
import sys
from typing import Callable

from core.installation import ROOT
from launcher import dialogs, nvidia, qt_libraries
from launcher.pythons import NETWORK_REMEDY, ensure_environment
from launcher.steps import SetupError, run_step, say, succeeds

_REQUIREMENTS = str(ROOT / "requirements.txt")
_MISSING, _CANCELLED = 4, 130


def prepare(environment: str) -> None:
    _check_system()
    say("Preparing Enginesmith in {}. This happens once.".format(environment))
    python = ensure_environment(environment)
    run_step("Installing packages", [python, "-m", "pip", "install", "-r", _REQUIREMENTS], NETWORK_REMEDY)
    add_system_parts(python, environment, "scripts/setup")
    # As pip does for packages; where Python may not write bytecode, every start would otherwise compile it again.
    succeeds([python, "-m", "compileall", "-q"] + [str(ROOT / name) for name in ("cli", "core", "gui")])
    shutil.copyfile(_REQUIREMENTS, os.path.join(environment, "ready"))


def add_system_parts(python: str, environment: str, again: str) -> None:
    """What depends on this machine, and so cannot be a requirement."""
    _if_possible(qt_libraries.ensure_installed)
    try:
        installation = nvidia.ensure_tensorrt(python)
    except SetupError as error:
        if platform.machine() == "x86_64":
            raise
        say(str(error))  # models can still be inspected
    else:
        _if_possible(lambda: nvidia.ensure_pycuda(installation.python, environment, again))


def main() -> int:
    environment = os.path.abspath(sys.argv[1])
    if sys.argv[2:] != ["--for-window"]:
        return run_locked(prepare, environment)
    return run_locked(_prepare_in_view, environment, dialogs.report_failure)


def run_locked(work: Callable[[str], None], environment: str, report: Callable[[str], None] = say) -> int:
    """The exit code."""
    try:
        os.makedirs(environment, exist_ok=True)
        with open(os.path.join(environment, "lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # a second double-click waits for the first
            work(environment)
    except SetupError as error:
        report(str(error))
        return _MISSING
    except OSError as error:
        report("{}. Set ENGINESMITH_ENV to a folder that you can write to.".format(error))
        return _MISSING
    except KeyboardInterrupt:
        return _CANCELLED
    return 0


def _prepare_in_view(environment: str) -> None:
    with dialogs.showing_steps():
        prepare(environment)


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
