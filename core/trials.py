"""Builds, verifies and times the engine for one precision, trying more careful plans until one is right."""

import contextlib
import dataclasses
import threading
import time
from dataclasses import dataclass

from core.board.lean import LeanRetry
from core.engine.builder import Build, build_engine
from core.engine.client import RunnerClient
from core.engine.exercise import Engine
from core.engine.fusions import with_nodes
from core.engine.timings import Timings
from core.errors import ConnectionLost, Failure, Refused
from core.events import Emit, Note, Stage, StageStarted
from core.model.walk import node_label
from core.precision.plan import Plan
from core.precision.planner import Planner
from core.precision.rescue import sums_integers
from core.preparation import Prepared
from core.runner.workspace import available_host_memory
from core.settings import Precision, Settings
from core.verify.verdict import Status, Verdict, not_run

_ROOM_FOR_BOTH = 8 << 30  # free memory above which the reference runs beside the builder


@dataclass(frozen=True)
class Trial:
    build: Build
    verdict: Verdict
    timings: Timings | None = None
    first_failure: str = ""  # why the plain plan was not enough


class Trials:
    def __init__(self, prepared: Prepared, runner: RunnerClient, settings: Settings, emit: Emit) -> None:
        self.build_seconds = 0.0
        self._prepared = prepared
        self._exam = prepared.exam
        self._runner = runner
        self._settings = settings
        self._emit = emit
        self._planner = Planner(prepared, emit)
        self._retry = LeanRetry(runner.toolchain, emit)

    @property
    def cannot_verify(self) -> str:
        return self._runner.toolchain.cannot_run or self._prepared.subject.reference.problem

    def why_only_fp32(self) -> str:
        """For when the precision is left to us. Empty if others are worth a build."""
        if self.cannot_verify:
            return "FP16 is only chosen when it can be verified"
        if self._settings.precision is Precision.AUTO and sums_integers(self._prepared.subject.model):
            return "the model's integer sums pass FP16's range"
        return ""

    def run(self, precision: Precision) -> Trial:
        """The first trial that is not wrong, or else the last. Raises a Failure if there is none."""
        if self.cannot_verify:
            return self._attempt(self._planner.unconfirmed_plan(precision, self._uses_own_calibrator), shortcuts=False)
        plans = self._planner.plans(precision, self._uses_own_calibrator)
        trial = first = self._attempt(next(plans))
        with contextlib.suppress(Refused):  # a careful plan that does not build leaves the verdict as it was
            while trial.verdict.status is Status.WRONG and (plan := next(plans, None)):
                trial = dataclasses.replace(self._attempt(plan), first_failure=first.verdict.reason)
        if trial.verdict.status is Status.VERIFIED and (
            self._settings.timing or self._settings.precision is Precision.BEST
        ):
            return dataclasses.replace(trial, timings=self._time(trial.build))
        return trial

    @property
    def _uses_own_calibrator(self) -> bool:
        return self._settings.dla_core is not None and self._runner.toolchain.calibrators

    def _attempt(self, plan: Plan, shortcuts: bool = True) -> Trial:
        kept = f", {len(plan.keep_float)} in FP32" * bool(plan.keep_float)
        self._emit(StageStarted(Stage.BUILD, plan.precision.label + kept))
        started, workbench, ranges = time.monotonic(), self._prepared.subject.workbench, self._prepared.repaired.ranges
        self._start_reference()
        build = self._retry.run(
            lambda given: build_engine(self._runner, workbench, plan, ranges, given, shortcuts), self._settings
        )
        self.build_seconds += time.monotonic() - started
        verdict = self._verify(build)
        if build.took_shortcut and verdict.status is not Status.VERIFIED:
            return self._attempt(plan, shortcuts=False)
        return Trial(build, verdict)

    def _start_reference(self) -> None:
        def compute() -> None:
            with contextlib.suppress(Exception):  # verifying asks again, and reports what went wrong
                _ = self._exam.cases

        if not self.cannot_verify and available_host_memory() > _ROOM_FOR_BOTH:
            threading.Thread(target=compute, daemon=True).start()

    def _verify(self, build: Build) -> Verdict:
        if self.cannot_verify:
            return not_run(self.cannot_verify)
        precision = build.plan.precision
        self._emit(StageStarted(Stage.VERIFY, precision.label))
        if not (cases := self._exam.cases):
            return not_run(self.cannot_verify)
        self._engine = Engine(self._runner, build.path, self._settings.dla_core)
        try:
            return self._engine.verify(cases, self._exam.standard(precision, draws=True), self._emit)
        except ConnectionLost:
            raise
        except Failure as failure:
            return not_run(failure.cause)

    def _time(self, build: Build) -> Timings | None:
        self._emit(StageStarted(Stage.PROFILE, build.plan.precision.label))
        samples = (case.sample for case in self._exam.cases if case.sample.point == "opt")
        wanted = {item.name: item.shapes.opt for item in self._prepared.repaired.ranges}
        inputs = next(s.inputs for s in samples if all(s.inputs[name].shape == wanted[name] for name in wanted))
        try:
            timings = self._engine.measure(inputs)
        except Refused as failure:
            self._emit(Note(failure.cause))
            return None
        return with_nodes(timings, list(map(node_label, self._prepared.subject.model.graph.node)))
