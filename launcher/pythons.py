"""Finds or obtains a Python that can run the application, and makes its virtual environment."""

import glob
import os
import shutil
import sys
from typing import List

from launcher import apt
from launcher.steps import run_step, succeeds

NETWORK_REMEDY = "Check the network connection and free disk space, then try again."

# PySide6 6.8.0.2, the last that JetPack 5 and 6 can install, stops at Python 3.13.
_MINORS = (10, 11, 12, 13)
_OBTAINED = "3.12"


def is_suitable(python: str) -> bool:
    return succeeds([python, "-c", "import sys; sys.exit(sys.version_info[1] not in {})".format(_MINORS)])


def ensure_environment(folder: str) -> str:
    """The path of the environment's Python."""
    python = os.path.join(folder, "bin", "python")
    if not (is_suitable(python) and succeeds([python, "-m", "pip", "--version"])):
        base = next(filter(is_suitable, _installed_pythons()), None) or _obtain_python(folder)
        shutil.rmtree(os.path.join(folder, "bin"), ignore_errors=True)
        _make_environment(base, folder)
    return python


def _installed_pythons() -> List[str]:
    named = (shutil.which("python3.{}".format(minor)) for minor in _MINORS)
    return [sys.executable, *filter(None, named)]


def _make_environment(python: str, folder: str) -> None:
    if not succeeds([python, "-c", "import ensurepip"]):
        apt.install([os.path.basename(os.path.realpath(python)) + "-venv"], "Setting up")
    run_step("Creating the environment", [python, "-m", "venv", folder], "Check that the folder is writable.")


def _obtain_python(folder: str) -> str:
    """JetPack 5 has only Python 3.8. uv fetches a newer one into our own folder and leaves the system alone."""
    tools, home = os.path.join(folder, "uv"), os.path.join(folder, "python")
    _make_environment(sys.executable, tools)
    run_step("Installing uv", [os.path.join(tools, "bin", "python"), "-m", "pip", "install", "uv"], NETWORK_REMEDY)
    command = [os.path.join(tools, "bin", "uv"), "python", "install", "--no-bin", "--install-dir", home, _OBTAINED]
    remedy = "Check the network connection, or install any Python from 3.10 to 3.13, then try again."
    run_step("Fetching Python {}".format(_OBTAINED), command, remedy)
    shutil.rmtree(tools)
    return max(glob.glob(os.path.join(glob.escape(home), "*", "bin", "python3")))
