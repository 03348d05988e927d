"""How a build ended, in few enough words for a table."""

from dataclasses import dataclass

from core.errors import Cancelled, Failure
from core.results import Conversion
from core.units import format_ms
from core.verify.verdict import Status

Outcome = Conversion | Failure

VERDICT_WORDS = {
    Status.VERIFIED: ("Verified", "good"),
    Status.WRONG: ("Wrong answers", "bad"),
    Status.NOT_RUN: ("Built, not run", "warning"),
}


@dataclass(frozen=True)
class Brief:
    state: str
    tone: str  # good, warning, bad or muted
    detail: str = ""


def brief_of(outcome: Outcome) -> Brief:
    if isinstance(outcome, Cancelled):
        return Brief("Cancelled", "muted")
    if isinstance(outcome, Failure):
        return Brief("Failed", "bad", outcome.cause)
    record = outcome.record
    facts = [record.precision.label, *([format_ms(record.timings.median_ms)] if record.timings else [])]
    detail = " · ".join([*facts, outcome.engine.name]) if outcome.engine else record.verdict.reason
    return Brief(*VERDICT_WORDS[record.verdict.status], detail)
