"""Proposes plans for a precision, each more careful than the last."""

import dataclasses
from collections.abc import Iterator

from core.events import Emit, Stage, StageStarted
from core.precision.int8_planner import Int8Planner
from core.precision.observe import observe
from core.precision.plan import Plan
from core.precision.rescue import Rounding, accumulating, out_of_range
from core.precision.search import WITH_ROOM, Search
from core.preparation import Prepared
from core.settings import Precision
from core.verify.evaluator import EvaluationFailed
from core.verify.rounding import rounds_activations

_BF16_OPSET = 22  # the first in which Conv takes it
_MOST_KEPT = 0.3  # of the nodes; past that FP16 gains little
_ROWS_TO_RESCUE_ON = 16


class Planner:
    def __init__(self, prepared: Prepared, emit: Emit) -> None:
        self._prepared = prepared
        self._subject = prepared.subject
        self._exam = prepared.exam
        self._emit = emit

    def plans(self, precision: Precision, own_calibrator: bool = False, will_be_judged: bool = True) -> Iterator[Plan]:
        """Each is worked out only when the one before has failed. Raises Refused if there is none."""
        if precision is Precision.INT8 and not rounds_activations(self._subject.model):
            yield from Int8Planner(self._prepared, self._emit, will_be_judged).plans(own_calibrator)
            return
        model = (
            self._prepared.at_least_opset(_BF16_OPSET) if precision is Precision.BF16 else self._prepared.repaired.model
        )
        plain = Plan(precision, model, always_float=self._subject.always_float(model))
        yield plain
        if precision is Precision.FP16:
            yield from (plan for plan in self._rescues(plain) if plan.keep_float)

    def unconfirmed_plan(self, precision: Precision, own_calibrator: bool = False) -> Plan:
        """The best that the CPU alone can do."""
        first = next(self.plans(precision, own_calibrator, will_be_judged=False))
        return next(self._rescues(first), first) if precision is Precision.FP16 else first

    def _rescues(self, plain: Plan) -> Iterator[Plan]:
        cases, model, workbench = self._exam.cases, plain.model, self._subject.workbench
        if not cases:
            return
        self._emit(StageStarted(Stage.PRECISION, "nodes that need FP32"))
        try:
            seen = observe(model, workbench, self._subject.open_variant, (case.sample.inputs for case in cases))
            kept = dict.fromkeys(out_of_range(model, workbench, seen.peaks, plain.always_float))
            rounding = Rounding(model, workbench)
            nodes = [node for node in rounding.nodes if node not in kept and node not in plain.always_float]
            standard = self._exam.standard(Precision.FP16)
            search = Search(nodes, rounding.apply, self._subject.open_variant, cases, standard, self._emit)
            search.keep_hardest(_ROWS_TO_RESCUE_ON)
            search.spare_until_accurate(most := max(round(len(nodes) * _MOST_KEPT), 4), WITH_ROOM)
            yield dataclasses.replace(plain, keep_float=(*kept, *search.spared))
            # The imitation cannot see what a kernel rounds on the way to its result.
            step = max(len(search.spared), len(nodes) // 10, 1)
            for count in (step, most - len(search.spared) - step):
                if count > 0:
                    self._emit(StageStarted(Stage.PRECISION, "more nodes that need FP32"))
                    search.spare(count)
                    wider = dict.fromkeys([*kept, *search.spared, *accumulating(model)])
                    yield dataclasses.replace(plain, keep_float=tuple(wider))
        except EvaluationFailed:  # the engine's own verdict stands
            return
