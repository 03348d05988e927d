"""Builds PyCUDA on a remote board, which needs it to verify and time engines."""

import contextlib

from core.child import ChildDied
from core.engine.client import probe_toolchain
from core.engine.toolchain import Toolchain
from core.errors import MissingRequirement
from core.events import Emit, LogLine, Severity, Stage, StageStarted
from core.remote.station import RemoteStation
from core.runner.protocol import RequestError
from core.settings import Settings


def pycuda_offer(toolchain: Toolchain) -> str:
    """The question to put to the user, or "" if there is nothing to offer."""
    if not (toolchain.host and toolchain.pycuda_problem):
        return ""
    return (
        f"{toolchain.host} needs PyCUDA to verify and time engines. It is built in ~/.cache/enginesmith there, in a "
        "few minutes; if sudo needs no password, a missing pip or compiler is installed too. Build it now?"
    )


def build_pycuda(settings: Settings, emit: Emit) -> Toolchain:
    """Returns the toolchain as it is afterwards."""
    toolchain = probe_toolchain(settings, emit)
    if not pycuda_offer(toolchain):
        return toolchain
    emit(StageStarted(Stage.LOAD, f"building PyCUDA on {toolchain.host}"))
    station = RemoteStation(toolchain.host, lambda event: emit(LogLine(Severity.INFO, event["text"])), emit)
    try:
        with contextlib.closing(station):
            station.build_pycuda(toolchain.python, toolchain.pycuda_command)
    except (RequestError, ChildDied) as error:
        *details, remedy = str(error).removeprefix("SetupError: ").splitlines()
        raise MissingRequirement(f"PyCUDA could not be built on {toolchain.host}.", remedy, details) from error
    return probe_toolchain(settings, emit)
