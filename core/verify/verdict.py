"""Whether an engine gives the model's answers."""

import math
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

    @property
    def severity(self) -> float:
        """How much of its limit it uses."""
        return math.inf if self.error is None or not self.limit else self.error / self.limit


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str
    outputs: tuple[OutputVerdict, ...] = ()
    samples: int = 0
    points: tuple[str, ...] = ()  # the corners of the profile that were tested
    agreement: str = ""  # a sentence in the terms of the model's task
    changed: float | None = None  # the share of its answers that clearly changed
    worst_sample: str = ""  # the name of the user's sample on which it did worst
    picture: str = ""  # the key of that input's picture in the cache


def not_run(reason: str) -> Verdict:
    return Verdict(Status.NOT_RUN, reason)
