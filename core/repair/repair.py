"""Repairs a model for a target, and checks that it still gives the same answers."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import onnx

from core.errors import Refused, UsageError
from core.model.workbench import Workbench
from core.repair.blockers import find_blockers
from core.repair.findings import Action, Diagnosis, Finding
from core.repair.graph.document import Document
from core.repair.parser import Parser
from core.repair.rewriter import Outcome, Rewriter
from core.repair.rule import all_rules
from core.repair.targets import Target
from core.shapes.ranges import InputRange, Range
from core.units import count_of, some_of
from core.verify.verdict import Status, Verdict

Ranges = tuple[InputRange, ...]
# Compares a model with the original at some shapes, given which of its outputs end in padding.
Comparer = Callable[[onnx.ModelProto, Ranges, dict[str, int]], Verdict]


@dataclass(frozen=True)
class Repaired:
    model: onnx.ModelProto
    ranges: Ranges  # narrower than those asked for, if a repair needed a guessed size fixed
    target: Target
    diagnosis: Diagnosis
    origins: Mapping[str, str] = dataclasses.field(default_factory=dict)  # new nodes, to those they were made from

    def as_written(self, labels: Iterable[str]) -> tuple[str, ...]:
        """The user's nodes that these stand for."""
        return tuple(dict.fromkeys(self.origins.get(label, label) for label in labels))

    def refuse_if_blocked(self) -> None:
        blockers = self.diagnosis.blockers
        if not blockers:
            return
        lines = []
        for blocker in blockers:
            where = f"{count_of(len(blocker.nodes), 'node').capitalize()}: {some_of(blocker.nodes, 50)}." * bool(
                blocker.nodes
            )
            lines.append(" ".join(filter(None, [blocker.problem, where, blocker.fault])))
        steps = " ".join(dict.fromkeys(blocker.next_step for blocker in blockers))
        raise Refused(lines[0], steps, lines[1:], [node for blocker in blockers for node in blocker.nodes])


@dataclass(frozen=True)
class _Attempt:
    document: Document
    outcome: Outcome
    ranges: Ranges
    model: onnx.ModelProto


def check_codes(codes: Collection[str]) -> None:
    if unknown := sorted(set(codes) - {rule.code for rule in all_rules()}):
        raise UsageError(f"There is no rule {some_of(unknown)}.", "enginesmith check shows the codes that apply.")


class Repairer:
    def __init__(
        self, model: onnx.ModelProto, workbench: Workbench, target: Target, parser: Parser | None, compare: Comparer
    ) -> None:
        self._model = model
        self._workbench = workbench
        self._target = target
        self._parser = parser
        self._compare = compare

    def repair(self, ranges: Ranges, skip: Collection[str] = ()) -> Repaired:
        attempt = self._rewrite(ranges, skip)
        undone: dict[str, str] = {}
        verdict = self._check(attempt)
        while verdict and verdict.status is Status.WRONG:
            culprit, attempt, after = self._without_culprit(attempt, ranges, {*skip, *undone})
            undone[culprit], verdict = verdict.reason, after
        findings = tuple(_findings(attempt.outcome, undone))
        # A rule that the user switched off is theirs to risk; one that was undone leaves its fault in place.
        refusals = attempt.outcome.refusals + [item for item in attempt.outcome.left if item.rule.code in undone]
        diagnosis = Diagnosis(
            self._target.name,
            findings,
            find_blockers(attempt.document, refusals, self._parser, attempt.model),
            self._parser is not None,
            verdict.reason if verdict else "",
            tuple(attempt.document.padded_outputs.items()),
        )
        origins = {name: label for name, label in attempt.document.prepared.labels.items() if name != label}
        return Repaired(attempt.model, attempt.ranges, self._target, diagnosis, origins)

    def _rewrite(self, ranges: Ranges, skip: Collection[str]) -> _Attempt:
        """Fixes as few guessed sizes as the repairs need."""
        best = None
        for narrowed in dict.fromkeys(_narrowings(ranges)):
            document = Document(self._model, self._workbench, self._target, narrowed)
            outcome = Rewriter(document, self._parser, skip).run()
            if best is None or outcome.shape_refusals < best[1].shape_refusals:
                best = document, outcome, narrowed
            if not outcome.shape_refusals:
                break
        assert best is not None
        return _Attempt(*best, best[0].export() if best[1].applied else self._model)

    def _check(self, attempt: _Attempt) -> Verdict | None:
        return (
            self._compare(attempt.model, attempt.ranges, attempt.document.padded_outputs)
            if attempt.outcome.applied
            else None
        )

    def _without_culprit(self, wrong: _Attempt, ranges: Ranges, skip: set[str]) -> tuple[str, _Attempt, Verdict | None]:
        """The rule without which the answers are right again, or failing that the one that ran last."""
        tried = []
        for code in reversed(list(wrong.outcome.applied)):
            attempt = self._rewrite(ranges, {*skip, code})
            tried.append((code, attempt, verdict := self._check(attempt)))
            if not verdict or verdict.status is not Status.WRONG:
                return tried[-1]
        return tried[0]


def _narrowings(ranges: Ranges) -> Iterator[Ranges]:
    """As they are; then with the batch fixed; all but the batch; and everything."""
    for fixes_batch, fixes_rest in ((False, False), (True, False), (False, True), (True, True)):

        def narrowed(item: InputRange, batch: bool = fixes_batch, rest: bool = fixes_rest) -> InputRange:
            if not item.guess or item.values:
                return item
            low, high = (
                tuple(
                    best if (rest if axis else batch) else size
                    for axis, (size, best) in enumerate(zip(corner, item.shapes.opt, strict=True))
                )
                for corner in (item.shapes.min, item.shapes.max)
            )
            return dataclasses.replace(item, shapes=Range(low, item.shapes.opt, high))

        yield tuple(map(narrowed, ranges))


def _findings(outcome: Outcome, undone: dict[str, str]) -> Iterator[Finding]:
    for rule in all_rules():
        code = rule.code
        if code in outcome.applied or code in outcome.skipped or code in undone:
            action = Action.REPAIRED if code in outcome.applied else Action.UNDONE if code in undone else Action.SKIPPED
            nodes = tuple(outcome.applied.get(code) or outcome.skipped.get(code, ()))
            changes = tuple(outcome.interface_changes.get(code, ()))
            yield Finding(code, rule.title, rule.problem, rule.remedy, action, nodes, changes, undone.get(code, ""))
