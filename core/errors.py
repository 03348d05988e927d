"""Failures as the user sees them: a cause, a next step and an exit code."""

from collections.abc import Sequence
from enum import IntEnum


class ExitCode(IntEnum):
    DONE = 0
    REFUSED = 1
    USAGE = 2
    WRONG = 3
    MISSING = 4
    CANCELLED = 130


class Failure(Exception):
    """`cause` and `next_step` are whole sentences. `details` are lines of evidence, `nodes` the nodes at fault."""

    exit_code = ExitCode.REFUSED

    def __init__(self, cause: str, next_step: str = "", details: Sequence[str] = (), nodes: Sequence[str] = ()) -> None:
        super().__init__(cause, next_step, tuple(details), tuple(nodes))
        self.cause = cause
        self.next_step = next_step
        self.details = tuple(details)
        self.nodes = tuple(nodes)

    def __str__(self) -> str:
        return f"{self.cause} {self.next_step}".strip()


class Refused(Failure):
    """The model cannot be read or did not build."""


class UsageError(Failure):
    exit_code = ExitCode.USAGE


class MissingRequirement(Failure):
    """This machine lacks something."""

    exit_code = ExitCode.MISSING


class ConnectionLost(MissingRequirement):
    """A remote board is out of reach, which says nothing about the model or the engine."""


class Cancelled(Failure):
    exit_code = ExitCode.CANCELLED


def as_failure(error: BaseException) -> Failure:
    """What to tell the user about any exception, so that no traceback reaches them."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Cancelled("Cancelled.")
    if isinstance(error, MemoryError):
        return MissingRequirement("This machine ran out of memory.", "Close other programs or use smaller shapes.")
    if isinstance(error, ImportError):
        from core.installation import SETUP_COMMAND  # which --help has no need to import

        return MissingRequirement(f"A Python package is missing or broken: {error}.", f"Run {SETUP_COMMAND}.")
    if isinstance(error, OSError) and error.strerror:
        where = f" ({error.filename})" if error.filename else ""
        return MissingRequirement(f"{error.strerror}{where}.", "Check the free space and permissions, then try again.")
    return Failure(
        f"Enginesmith met a problem that it did not expect ({type(error).__name__}: {error}).",
        "This is a fault in Enginesmith; please report it with the log.",
    )
