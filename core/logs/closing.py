"""How a job's log ends, which tells the errors that stopped it from those that it got past."""

from core.errors import Cancelled, Failure
from core.events import LogLine, Severity
from core.logs.messages import FINISHED, NEXT_STEP, STOPPED
from core.results import Conversion, Fix, Profile, Survey


def closing_line(outcome: object) -> LogLine | None:
    match outcome:
        case Cancelled():
            return LogLine(Severity.INFO, str(outcome))
        case Failure():
            return _stopped(outcome.cause, outcome.next_step)
        case Conversion() if outcome.engine is None:
            return _stopped(outcome.record.verdict.reason, outcome.record.next_step)
        case Conversion() | Fix() | Profile() | Survey():
            return LogLine(Severity.INFO, FINISHED)
    return None


def _stopped(cause: str, next_step: str) -> LogLine:
    return LogLine(Severity.ERROR, STOPPED + " ".join(cause.split()) + f"\n{NEXT_STEP}{next_step}" * bool(next_step))
