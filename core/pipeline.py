"""The main job: load, choose shapes, repair, build, verify, profile, save."""

import contextlib
import datetime
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from core.engine.builder import Build, build_engine
from core.engine.client import RunnerClient
from core.engine.exercise import Engine
from core.engine.failures import BuilderFailure, ParserRefusal
from core.engine.timings import Timings
from core.errors import Failure, Refused
from core.events import Emit, Event, Note, Stage, StageStarted
from core.failing_part import locate_failure
from core.machine import power_mode
from core.model.interface import input_specs, output_specs
from core.record import FORMAT, EngineRecord, file_sha256, record_path, to_json
from core.results import Conversion
from core.runner.workspace import available_host_memory
from core.saving import check_engine_destination, default_engine_path, save_together
from core.settings import Precision, Settings, check_settings
from core.subject import Subject, open_with_runner
from core.verify.verdict import Status, Verdict, not_run

_ROOM_FOR_BOTH = 8 << 30  # free memory above which the reference runs beside the builder


@dataclass(frozen=True)
class _Candidate:
    build: Build
    engine: Engine
    verdict: Verdict


def convert(model: Path, settings: Settings, emit: Emit) -> Conversion:
    """Raises a Failure if there is no engine to judge. A wrong engine is a result, but is not saved."""
    with open_with_runner(model, settings, emit) as (subject, runner):
        destination = settings.output or default_engine_path(model)
        check_engine_destination(destination, subject.files)
        check_settings(settings, runner.toolchain)
        return _Conversion(subject, runner, settings, emit).run(destination.absolute())


class _Conversion:
    def __init__(self, subject: Subject, runner: RunnerClient, settings: Settings, emit: Emit) -> None:
        self._subject = subject
        self._runner = runner
        self._settings = settings
        self._forward = emit
        self._notes: list[Note] = []
        self._build_seconds = 0.0
        self._repaired = subject.prepare(settings, runner)
        self._ranges = self._repaired.ranges

    def run(self, destination: Path) -> Conversion:
        self._repaired.refuse_if_blocked()
        try:
            chosen = self._choose_candidate()
        except BuilderFailure as failure:
            raise locate_failure(
                failure, self._subject, self._repaired, self._runner, self._settings, destination, self._forward
            ) from failure
        self._note_surprises(chosen.build)
        timings = self._profile(chosen) if chosen.verdict.status is Status.VERIFIED and self._settings.timing else None
        record = self._record(chosen, timings)
        if chosen.verdict.status is Status.WRONG:
            return Conversion(None, record)
        self._emit(StageStarted(Stage.SAVE))
        save_together({destination: chosen.build.path, record_path(destination): to_json(record).encode()})
        return Conversion(destination, record)

    def _emit(self, event: Event) -> None:
        if isinstance(event, Note):
            self._notes.append(event)
        self._forward(event)

    def _choose_candidate(self) -> _Candidate:
        if self._settings.precision is not Precision.AUTO:
            return self._attempt(self._settings.precision)
        if self._settings.dla_core is not None:
            return self._attempt(Precision.FP16)
        if self._cannot_verify():
            self._emit(Note("Built in FP32, because FP16 is only chosen when it can be verified."))
            return self._attempt(Precision.FP32)
        try:
            half = self._attempt(Precision.FP16)
        except ParserRefusal:
            if self._runner.toolchain.precision_flags:  # otherwise the graph differs with the precision
                raise
            reason = "TensorRT could not read the FP16 graph."
        except Refused as failure:
            reason = failure.cause
        else:
            if half.verdict.status is Status.VERIFIED:
                return half
            reason = half.verdict.reason
        single = self._attempt(Precision.FP32)
        if single.verdict.status is not Status.WRONG:
            self._emit(Note(f"Built in FP32, because FP16 did not pass. In FP16: {reason}"))
        return single

    def _cannot_verify(self) -> str:
        return self._runner.toolchain.cannot_run or self._subject.reference.problem

    def _attempt(self, precision: Precision) -> _Candidate:
        subject = self._subject
        self._emit(StageStarted(Stage.BUILD, precision.label))
        started = time.monotonic()
        self._start_reference()
        build = build_engine(
            self._runner, subject.workbench, self._repaired.model, self._ranges, precision, self._settings
        )
        self._build_seconds += time.monotonic() - started
        engine = Engine(self._runner, build.path, self._settings.dla_core)
        return _Candidate(build, engine, self._verify(engine, precision))

    def _start_reference(self) -> None:
        def compute() -> None:
            with contextlib.suppress(Exception):  # verifying asks again, and reports what went wrong
                self._subject.reference.cases(self._ranges)

        if not self._cannot_verify() and available_host_memory() > _ROOM_FOR_BOTH:
            threading.Thread(target=compute, daemon=True).start()

    def _verify(self, engine: Engine, precision: Precision) -> Verdict:
        if reason := self._cannot_verify():
            return not_run(reason)
        self._emit(StageStarted(Stage.VERIFY, precision.label))
        cases = self._subject.reference.cases(self._ranges)
        if not cases:
            return not_run(self._cannot_verify())
        try:
            return engine.verify(
                cases, self._subject.standard(precision, dict(self._repaired.diagnosis.padded_outputs)), self._emit
            )
        except Failure as failure:
            return not_run(failure.cause)

    def _profile(self, chosen: _Candidate) -> Timings | None:
        self._emit(StageStarted(Stage.PROFILE))
        sample = next(case.sample for case in self._subject.reference.cases(self._ranges) if case.sample.point == "opt")
        try:
            return chosen.engine.measure(sample.inputs)
        except Failure as failure:
            self._emit(Note(failure.cause))
            return None

    def _note_surprises(self, build: Build) -> None:
        graph = self._repaired.model.graph
        built = {spec.name: spec for spec in (*build.inputs, *build.outputs)}
        for spec in (*input_specs(graph), *output_specs(graph)):
            if spec.name in built and built[spec.name].dtype != spec.dtype:
                text = f"{spec.name} is {built[spec.name].dtype} in the engine, but {spec.dtype} in the model."
                self._emit(Note(text, important=True))
        if self._runner.toolchain.is_rtx:
            self._emit(Note("This engine loads only in TensorRT-RTX, not in TensorRT or on a Jetson.", important=True))

    def _record(self, chosen: _Candidate, timings: Timings | None) -> EngineRecord:
        build, toolchain = chosen.build, self._runner.toolchain
        return EngineRecord(
            format=FORMAT,
            created=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
            model=self._subject.identity,
            engine_sha256=file_sha256(build.path),
            engine_bytes=build.path.stat().st_size,
            settings=self._settings,
            precision=build.precision,
            ranges=self._ranges,
            inputs=build.inputs,
            outputs=build.outputs,
            workspace_bytes=build.workspace_bytes,
            build_seconds=round(self._build_seconds, 2),
            tensorrt=toolchain.name,
            gpu=toolchain.gpu,
            power_mode=power_mode(),
            repairs=self._repaired.diagnosis,
            notes=tuple(self._notes),
            verdict=chosen.verdict,
            timings=timings,
            metadata=tuple((entry.key, entry.value) for entry in self._subject.model.metadata_props),
        )
