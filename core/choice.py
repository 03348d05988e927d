"""Decides which precisions to try, and which engine to keep."""

from dataclasses import dataclass

from core.engine.failures import ParserRefusal
from core.engine.toolchain import Toolchain
from core.errors import Refused
from core.events import Emit, Note
from core.record import Candidate
from core.settings import Precision, Settings
from core.trials import Trial, Trials
from core.verify.verdict import Status

_WORTHWHILE = 1.1  # how much faster INT8 has to be to pay for its errors


@dataclass(frozen=True)
class Choice:
    trial: Trial
    candidates: tuple[Candidate, ...] = ()


def choose(trials: Trials, settings: Settings, toolchain: Toolchain, emit: Emit) -> Choice:
    precision = settings.precision
    if precision not in (Precision.AUTO, Precision.BEST):
        return Choice(trials.run(precision))
    if settings.dla_core is not None and (precision is Precision.AUTO or trials.cannot_verify):
        return Choice(trials.run(Precision.FP16))
    if reason := trials.why_only_fp32():
        emit(Note(f"Built in FP32, because {reason}."))
        return Choice(trials.run(Precision.FP32))
    half = _try(trials, Precision.FP16, toolchain)
    if precision is Precision.BEST:
        return _fastest(half, trials, settings, toolchain, emit)
    if _passed(half):
        assert isinstance(half, Trial)
        return Choice(half)
    single = trials.run(Precision.FP32)
    if single.verdict.status is not Status.WRONG:
        emit(Note(f"Built in FP32, because FP16 did not pass. In FP16: {_describe(Precision.FP16, half).problem}"))
    return Choice(single)


def _fastest(half: Trial | Refused, trials: Trials, settings: Settings, toolchain: Toolchain, emit: Emit) -> Choice:
    outcomes = {Precision.FP16: half}
    wanted = {
        Precision.FP32: settings.dla_core is None,
        Precision.BF16: not _passed(half) and not toolchain.cannot_use_bf16 and settings.dla_core is None,
        Precision.INT8: settings.samples is not None,
    }
    outcomes |= {precision: _try(trials, precision, toolchain) for precision in wanted if wanted[precision]}
    candidates = {
        precision: _describe(precision, outcomes[precision]) for precision in Precision if precision in outcomes
    }
    right = [candidate for candidate in candidates.values() if candidate.status is Status.VERIFIED]
    right.sort(key=lambda candidate: candidate.median_ms or float("inf"))
    kept = outcomes[right[0].precision if right else next(iter(candidates))]
    if isinstance(kept, Refused):
        raise kept
    if right:
        emit(Note(_worth_of_int8(candidates.get(Precision.INT8), right)))
    return Choice(kept, tuple(candidates.values()))


def _worth_of_int8(int8: Candidate | None, right: list[Candidate]) -> str:
    if int8 is None:
        return "INT8 was not tried, because it needs a folder of samples."
    if int8 not in right:
        return f"INT8 was not worth it: {int8.problem}"
    rival = next((candidate for candidate in right if candidate is not int8), None)
    if not (rival and rival.median_ms and int8.median_ms):
        return "Only INT8 could be compared."
    gain = rival.median_ms / int8.median_ms
    verdict = "INT8 runs" if gain >= _WORTHWHILE else f"INT8 was {'hardly' if gain > 1 else 'not'} worth it: it runs"
    return f"{verdict} {gain:.2f} times as fast as {rival.precision.label}."


def _try(trials: Trials, precision: Precision, toolchain: Toolchain) -> Trial | Refused:
    try:
        return trials.run(precision)
    except Refused as failure:
        if isinstance(failure, ParserRefusal) and toolchain.precision_flags and precision is Precision.FP16:
            raise  # every precision has this graph
        return failure


def _passed(outcome: Trial | Refused) -> bool:
    return isinstance(outcome, Trial) and outcome.verdict.status is Status.VERIFIED


def _describe(precision: Precision, outcome: Trial | Refused) -> Candidate:
    if isinstance(outcome, Refused):
        return Candidate(precision, Status.NOT_RUN, outcome.cause)
    verdict = outcome.verdict
    worst = max(verdict.outputs, key=lambda output: output.severity, default=None)
    return Candidate(
        precision,
        verdict.status,
        "" if _passed(outcome) else verdict.reason,
        verdict.agreement or (worst.detail if worst else ""),
        verdict.changed,
        outcome.timings.median_ms if outcome.timings else None,
        outcome.build.path.stat().st_size,
    )
