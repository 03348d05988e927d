"""Takes a model that has been read through repair, build, verification and timing, to an engine and its record."""

import datetime
from collections.abc import Iterator
from pathlib import Path

from core.board.advice import fit_warnings, timing_warnings
from core.choice import Choice, choose
from core.engine.client import RunnerClient
from core.engine.failures import BuilderFailure
from core.events import Emit, Event, Note
from core.failing_part import locate_failure
from core.model.interface import input_specs, output_specs
from core.preparation import prepare
from core.record import FORMAT, EngineRecord, file_sha256
from core.settings import Settings
from core.subject import Subject
from core.trials import Trial, Trials
from core.verify.verdict import Status


class Converter:
    def __init__(self, subject: Subject, runner: RunnerClient, settings: Settings, emit: Emit) -> None:
        self._runner = runner
        self._settings = settings
        self._forward = emit
        self._notes: list[Note] = []
        self._prepared = prepare(subject, settings, runner, emit)
        self._trials = Trials(self._prepared, runner, settings, self._emit)

    def run(self, destination: Path) -> tuple[Path, EngineRecord]:
        prepared, toolchain = self._prepared, self._runner.toolchain
        prepared.repaired.refuse_if_blocked()
        size = sum(file.stat().st_size for file in prepared.subject.workbench.folder.glob("*.bin"))
        for note in (*prepared.exam.notes(), *fit_warnings(toolchain, self._settings, size)):
            self._emit(note)
        try:
            choice = choose(self._trials, self._settings, toolchain, self._emit)
        except BuilderFailure as failure:
            raise locate_failure(
                failure, prepared, self._runner, self._settings, destination, self._forward
            ) from failure
        for note in self._surprises(choice.trial):
            self._emit(note)
        if choice.trial.verdict.status is Status.VERIFIED:
            choice.trial.build.offer_for_refits()
        return choice.trial.build.path, self._record(choice)

    def _emit(self, event: Event) -> None:
        if isinstance(event, Note):
            self._notes.append(event)
        self._forward(event)

    def _surprises(self, trial: Trial) -> Iterator[Note]:
        graph, build, toolchain = self._prepared.repaired.model.graph, trial.build, self._runner.toolchain
        if build.is_refitted:
            yield Note("An earlier engine for the same graph was refitted with these weights, and verified again.")
        if trial.first_failure and trial.verdict.status is Status.VERIFIED:
            yield Note(f"The first {build.plan.precision.label} engine did not pass. {trial.first_failure}")
        yield from build.plan.notes(self._prepared.repaired.as_written)
        yield from self._prepared.subject.watch.notes()
        built = {spec.name: spec for spec in (*build.inputs, *build.outputs)}
        for spec in (*input_specs(graph), *output_specs(graph)):
            if spec.name in built and built[spec.name].dtype != spec.dtype:
                yield Note(
                    f"{spec.name} is {built[spec.name].dtype} in the engine, but {spec.dtype} in the model.", True
                )
        yield from timing_warnings(toolchain.board) if trial.timings else ()
        if toolchain.is_rtx:
            yield Note("This engine loads only in TensorRT-RTX, not in TensorRT or on a Jetson.", important=True)

    def _record(self, choice: Choice) -> EngineRecord:
        build, toolchain = choice.trial.build, self._runner.toolchain
        subject, repaired, exam = self._prepared.subject, self._prepared.repaired, self._prepared.exam
        return EngineRecord(
            format=FORMAT,
            created=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
            model=subject.identity,
            engine_sha256=file_sha256(build.path),
            engine_bytes=build.path.stat().st_size,
            settings=self._settings,
            precision=build.plan.precision,
            ranges=repaired.ranges,
            inputs=build.inputs,
            outputs=build.outputs,
            workspace_bytes=build.workspace_bytes,
            build_seconds=round(self._trials.build_seconds, 2),
            tensorrt=toolchain.name,
            gpu=toolchain.gpu,
            power_mode=toolchain.board.power_mode,
            repairs=repaired.diagnosis,
            notes=tuple(self._notes),
            verdict=choice.trial.verdict,
            timings=choice.trial.timings,
            task=exam.task,
            recipe=exam.recipe,
            metadata=tuple((entry.key, entry.value) for entry in subject.model.metadata_props),
            kept_float=repaired.as_written(build.plan.keep_float),
            left_out_of_int8=repaired.as_written(build.plan.left_out),
            candidates=choice.candidates,
        )
