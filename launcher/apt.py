"""Installs system packages when that needs no password, and otherwise says how."""

import os
import shutil
from typing import Sequence

from launcher.steps import SetupError, run_step, succeeds


def install(packages: Sequence[str], purpose: str) -> None:
    """Raises SetupError with the one line for the user to run."""
    remedy = "Run: sudo apt install {}".format(" ".join(packages))
    prefix = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if not shutil.which("apt-get") or not succeeds([*prefix, "true"]):
        raise SetupError("{} needs system packages. {}".format(purpose, remedy))
    apt = [*prefix, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]
    command = [*apt, "install", "--yes", "--no-install-recommends", *packages]
    title = "Installing {}".format(" ".join(packages))
    try:
        run_step(title, command, remedy)
    except SetupError:  # a fresh system has no package lists
        run_step("Updating the package lists", [*apt, "update"], remedy)
        run_step(title, command, remedy)
