"""Whether an engine gives the model's answers."""

from dataclasses import dataclass
from enum import Enum


class Status(str, Enum):
    VERIFIED = "verified"
    WRONG = "wrong"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class OutputVerdict:
    """One output, at the sample on which it did worst."""

    name: str
    status: Status
    detail: str
    error: float | None = None  # in the units of `limit`; None where the values could not be compared at all
    limit: float | None = None


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str
    outputs: tuple[OutputVerdict, ...] = ()
    samples: int = 0
    points: tuple[str, ...] = ()  # the corners of the profile that were tested


def not_run(reason: str) -> Verdict:
    return Verdict(Status.NOT_RUN, reason)
