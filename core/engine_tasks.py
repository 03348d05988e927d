"""Tasks on an engine that already exists."""

import contextlib
import dataclasses
import math
from pathlib import Path

from core.camera.wrap import camera_ready
from core.engine.builder import port_specs
from core.engine.client import RunnerClient
from core.engine.exercise import Engine
from core.engine.portability import model_of
from core.engine.summary import EngineSummary, summarise_engine
from core.errors import Refused, UsageError
from core.events import Emit, Note, Stage, StageStarted
from core.exam import Exam
from core.model.usage import InputUse
from core.record import EngineRecord
from core.repair.targets import target_of
from core.results import Profile
from core.runner.protocol import Message
from core.settings import Precision, Settings, check_settings
from core.shapes.ranges import InputRange, Range
from core.subject import open_subject
from core.units import some_of
from core.verify.inputs import make_inputs
from core.verify.verdict import Verdict, not_run


def verify_engine(path: Path, model: Path | None, settings: Settings, emit: Emit) -> Verdict:
    """Against `model`, or else the model in the engine's record. `settings.precision` chooses the limits."""
    summary = summarise_engine(path)
    record, asked = summary.record, _as_recorded(settings, summary.record, emit)
    with open_subject(model or _recorded_model(summary), emit, asked) as subject:
        now = subject.identity
        if record and (now.sha256, now.weights_sha256) != (record.model.sha256, record.model.weights_sha256):
            changed = f"{now.path.name} is not the file that this engine was built from."
            if not model:
                raise Refused(changed, "Convert it again, or name it with --model to compare all the same.")
            emit(Note(changed, important=True))
        with contextlib.closing(_runner_for(summary, settings, emit)) as runner:
            engine = Engine(runner, path, record.settings.dla_core if record else None)
            ports = engine.load()
            if asked.camera:
                subject, _ = camera_ready(
                    subject, subject.choose_shapes(asked.shapes), asked, target_of(runner.toolchain)
                )
            emit(StageStarted(Stage.VERIFY))
            ranges = record.ranges if record else _ranges_of(ports)
            needed, taken = [use.spec.name for use in subject.uses], [item.name for item in ranges]
            if set(needed) != set(taken):
                raise Refused(f"The engine takes {some_of(taken)}, but the model takes {some_of(needed)}.")
            exam = Exam(subject, ranges, record.repairs.padded_outputs if record else (), asked)
            if not exam.cases:
                return not_run(subject.reference.problem)
            precision = settings.precision
            if precision in (Precision.AUTO, Precision.BEST):
                precision = record.precision if record else Precision.FP16
            return engine.verify(exam.cases, exam.standard(precision, draws=True), emit)


def _as_recorded(given: Settings, record: EngineRecord | None, emit: Emit) -> Settings:
    """The settings that it was built and judged with, unless others are given."""
    if not record:
        return dataclasses.replace(given, precision=Precision.AUTO)
    built = record.settings
    samples = given.samples or built.samples
    if samples and not given.samples and not samples.is_dir():
        if record.precision is Precision.INT8:
            raise UsageError(f"The samples in {samples} are no longer there.", "Name a folder of them with --samples.")
        emit(Note(f"The samples in {samples} are no longer there, so the inputs are made up.", important=True))
        samples = None
    return dataclasses.replace(
        built,
        precision=built.precision if samples == built.samples else Precision.AUTO,  # it decides which are held out
        samples=samples,
        recipe=given.recipe or record.recipe,
        task=given.task or built.task,
        budget=given.budget or built.budget,
    )


def profile_engine(path: Path, settings: Settings, emit: Emit) -> Profile:
    summary = summarise_engine(path)
    with contextlib.closing(_runner_for(summary, settings, emit)) as runner:
        emit(StageStarted(Stage.PROFILE))
        engine = Engine(runner, path, summary.record.settings.dla_core if summary.record else None)
        ports = engine.load()
        ranges = summary.record.ranges if summary.record else _ranges_of(ports)
        timings = engine.measure(make_inputs([InputUse(spec) for spec in port_specs(ports["inputs"])], ranges))
        gpu = runner.toolchain.gpu
        return Profile(
            runner.toolchain.name, gpu.name if gpu else "", runner.toolchain.board.power_mode, ranges, timings
        )


def _runner_for(summary: EngineSummary, settings: Settings, emit: Emit) -> RunnerClient:
    check_settings(settings)
    # A record is only a text file, so the libraries that it names are never loaded unasked.
    if summary.record and summary.record.settings.plugins and not settings.plugins:
        names = some_of([str(plugin) for plugin in summary.record.settings.plugins])
        raise UsageError(f"{summary.path.name} was built with plugins: {names}.", "Give each with --plugin.")
    return RunnerClient(settings, emit)


def _recorded_model(summary: EngineSummary) -> Path:
    if not summary.record:
        cause = summary.record_problem or f"{summary.path.name} has no record that names its model."
        raise UsageError(cause, "Name the model with --model.")
    if path := model_of(summary):
        return path
    raise UsageError(f"The model {summary.record.model.path} is no longer there.", "Name it with --model.")


def _ranges_of(ports: Message) -> tuple[InputRange, ...]:
    def as_range(corners: list[list[int]]) -> Range:
        return Range(*map(tuple, corners))

    for port in ports["inputs"]:
        # TensorRT 8's Python API returns only the first of a shape tensor's values.
        if port["values"] and len(port["values"][0]) != math.prod(port["dims"]):
            raise Refused(
                f"This TensorRT does not reveal which values the input {port['name']} takes.",
                "Build the engine with enginesmith convert, whose record keeps them.",
            )
    return tuple(
        InputRange(port["name"], as_range(port["shapes"]), as_range(port["values"]) if port["values"] else None)
        for port in ports["inputs"]
    )
