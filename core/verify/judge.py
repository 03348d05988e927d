"""Gives a verdict on anything that can answer the reference's cases."""

import collections
import dataclasses
import math
from collections.abc import Callable, Collection

import numpy as np

from core.units import count_of, some_of
from core.verify.cases import Case, Cases
from core.verify.compare import SCALE_LIMIT, SMALLEST_SCALE, Difference, compare, percent, widened
from core.verify.inputs import Tensors
from core.verify.ranked import match_rows
from core.verify.standard import Standard
from core.verify.tasks.reading import Tally
from core.verify.verdict import OutputVerdict, Status, Verdict, not_run
from core.verify.worst_sample import WorstSample

# The outputs for some inputs, and the names of those that were never written.
Answer = Callable[[Tensors], tuple[Tensors, Collection[str]]]

_POINT_WORDS = {"min": "smallest", "opt": "optimal", "max": "largest"}


def judge(cases: Cases, answer: Answer, standard: Standard) -> Verdict:
    hearing = _Hearing(cases, standard)
    for case in cases:
        hearing.add(case, *answer(case.sample.inputs))
    return hearing.verdict()


class _Hearing:
    """Keeps only the worst and the totals, however many cases there are."""

    def __init__(self, cases: Cases, standard: Standard) -> None:
        self._standard = standard
        self._reading = reading = standard.reading
        self._peaks = cases.peaks
        self._limits = dict.fromkeys(cases.peaks, standard.limits)
        for expected, other in cases.second_opinions():
            self._limits |= {name: widened(self._limits[name], expected[name], other[name]) for name in other}
        if reading and reading.is_probability and standard.by_answers:
            for name in reading.outputs:
                self._limits[name] = dataclasses.replace(self._limits[name], outliers=standard.limits.mismatched / 5)
        self._worst: dict[str, tuple[Difference, str]] = {}  # with where that was
        self._energies: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(2))
        self._points: set[str] = set()
        self._made_up = self._real = 0
        self._tally = Tally()
        self._all_read = True
        self._worst_sample: tuple[tuple[float, ...], WorstSample] | None = None

    def add(self, case: Case, actual: Tensors, unwritten: Collection[str]) -> None:
        sample, padded = case.sample, self._standard.padded
        actual = {
            name: _without_padding(value, case.expected[name], padded[name]) if name in padded else value
            for name, value in actual.items()
        }
        if self._reading and self._standard.by_answers and self._reading.fits(case.expected, actual):
            actual = self._reading.realign(case.expected, actual, self._standard.ranked)
        found = self._differences({name: case.expected[name] for name in self._peaks}, actual, unwritten)
        where = f"on {some_of(sample.names, 1)}" if sample.names else f"at the {_POINT_WORDS[sample.point]} shape"
        for name, difference in found.items():
            if name not in self._worst or difference.severity > self._worst[name][0].severity:
                self._worst[name] = (difference, where)
            if difference.error is not None and case.expected[name].dtype.kind == "f":
                sides = (case.expected[name], actual[name])
                self._energies[name] += [np.square(side[np.isfinite(side)], dtype=np.float64).sum() for side in sides]
        self._points.add(sample.point)
        self._real += len(sample.names)
        self._made_up += not sample.names
        self._count_answers(case, actual, unwritten, max(found[name].severity for name in found))

    def verdict(self) -> Verdict:
        standard, points = self._standard, tuple(point for point in _POINT_WORDS if point in self._points)
        found = {name: self._with_scale(name, *worst) for name, worst in self._worst.items()}
        agreement, changed = "", None
        if self._reading and self._tally.answers:
            changed = self._tally.changed / self._tally.answers
            ties = f" ({self._tally.ties:,} of the changes are near ties)" * bool(self._tally.ties)
            agreement = self._reading.describe(self._tally) + ties
            found |= self._by_answers(found, agreement, changed)
        says_where = len(points) > 1 or bool(self._real)
        outputs = tuple(_output_verdict(name, said, where * says_where) for name, (said, where) in found.items())
        if wrong := [output for output in outputs if output.status is Status.WRONG]:
            others = f" Also wrong: {some_of([output.name for output in wrong[1:]])}." if wrong[1:] else ""
            reason = f"The output '{wrong[0].name}' differs from {standard.source}: {wrong[0].detail}.{others}"
        elif standard.needs_answers and not self._tally.answers:  # two empty lists prove nothing
            return not_run("The model finds no object in the test pictures, so give samples that show some.")
        else:
            subject = "the output matches" if len(outputs) == 1 else f"all {len(outputs)} outputs match"
            inputs = count_of(self._real, "sample") if self._real else count_of(self._made_up, "test input")
            reason = f"On {inputs}{f' at {len(points)} shapes' * (len(points) > 1)}, {subject} {standard.source}."
        worst = self._worst_sample[1] if self._worst_sample else None
        return Verdict(
            Status.WRONG if wrong else Status.VERIFIED,
            reason,
            outputs,
            self._real + self._made_up,
            points,
            agreement=agreement and f"{agreement[0].upper()}{agreement[1:]}.",
            changed=changed,
            worst_sample=worst.name if worst else "",
            picture=worst.draw(self._reading, *standard.pictures)
            if worst and self._reading and standard.pictures
            else "",
        )

    def _differences(self, expected: Tensors, actual: Tensors, unwritten: Collection[str]) -> dict[str, Difference]:
        found = {
            name: compare(value, actual[name], self._limits[name], self._peaks[name])
            if name in actual
            else Difference("is missing")
            for name, value in expected.items()
        }
        ranked = {name: value for name, value in expected.items() if name in self._standard.ranked and name in actual}
        for name in expected:
            if found[name].severity > 1 and name in unwritten:
                found[name] = Difference("was never written")
            elif found[name].severity > 1 and name in ranked:
                for names, difference in match_rows(ranked, actual, name, self._standard.limits):
                    if difference.severity <= 1:
                        found |= {other: difference for other in names if found[other].severity > 1}
        return found

    def _count_answers(self, case: Case, actual: Tensors, unwritten: Collection[str], severity: float) -> None:
        reading = self._reading
        if not reading:
            return
        if not reading.fits(case.expected, actual) or not all(
            name not in unwritten and np.isfinite(actual[name]).all() and np.isfinite(case.expected[name]).all()
            for name in reading.outputs
        ):
            self._all_read = False
            return
        tallies = list(reading.tally(case.expected, actual, self._limits[reading.outputs[0]]))
        if self._real and not case.sample.names and not reading.decides:  # the same samples again, at another shape
            return
        for row, tally in enumerate(tallies[: len(tallies) - case.sample.repeats or None]):
            self._tally += tally
            rank = (tally.changed / max(tally.answers, 1), tally.ties / max(tally.answers, 1), severity)
            if not self._worst_sample or rank > self._worst_sample[0]:
                self._worst_sample = (rank, WorstSample(case, actual, row))

    def _with_scale(self, name: str, difference: Difference, where: str) -> tuple[Difference, str]:
        """Limits as wide as INT8's would let through an output that is too large throughout."""
        expected, actual = self._energies[name]
        if difference.severity <= 1 and self._limits[name].worst > SCALE_LIMIT and self._peaks[name] > SMALLEST_SCALE:
            ratio, limit = math.sqrt(actual / expected) if expected else 1, max(SCALE_LIMIT, self._limits[name].typical)
            if abs(ratio - 1) > limit:
                return Difference(f"is {ratio:.3g} times as large overall", abs(ratio - 1), limit), ""
        return difference, where

    def _by_answers(
        self, found: dict[str, tuple[Difference, str]], agreement: str, changed: float
    ) -> dict[str, tuple[Difference, str]]:
        reading, tally = self._reading, self._tally
        if not reading or not self._standard.by_answers:
            return {}
        budget = self._limits[reading.outputs[0]].mismatched
        answers = Difference(f"{agreement}; {percent(changed)} changed (limit {percent(budget)})", changed, budget)
        # Answers can excuse values only where there were clear answers to get wrong.
        can_excuse = self._all_read and tally.ties < tally.answers / 2
        excused = {name: (answers, "") for name in reading.decides if can_excuse and found[name][0].severity > 1}
        first = reading.outputs[0]
        return excused | ({first: (answers, "")} if answers.severity > found[first][0].severity else {})


def _without_padding(actual: np.ndarray, expected: np.ndarray, axis: int) -> np.ndarray:
    """Anything but padding past the expected length stays, and shows as a wrong shape."""
    if actual.ndim != expected.ndim:
        return actual
    used, rest = np.split(actual, [expected.shape[axis]], axis)
    return used if (rest == (-1 if actual.dtype.kind == "i" else 0)).all() else actual


def _output_verdict(name: str, difference: Difference, where: str) -> OutputVerdict:
    is_wrong = difference.severity > 1
    detail = f"{difference.detail} {where}" if is_wrong and where else difference.detail
    return OutputVerdict(
        name, Status.WRONG if is_wrong else Status.VERIFIED, detail, difference.error, difference.limit
    )
