"""Tasks that look a model over or repair it, and build nothing."""

import dataclasses
from pathlib import Path

import onnx

from core.destinations import check_destination, default_engine_path
from core.engine.trtexec import trtexec_command
from core.errors import UsageError
from core.events import Emit, Outlined, Stage, StageStarted
from core.model.describe import describe_model, tensor_types
from core.model.interface import input_specs
from core.model.load import load_model
from core.model.outline import ModelOutline
from core.precision.plan import Plan
from core.preparation import Prepared, prepare
from core.repair.drawings import draw_repairs
from core.results import Fix, Survey
from core.samples.preview import preview_of
from core.saving import save_together
from core.settings import Precision, Settings
from core.subject import open_subject, open_with_runner
from core.tensorflow.sources import kind_of


def outline_model(path: Path, emit: Emit) -> ModelOutline:
    if kind_of(path):
        with open_subject(path, emit) as subject:
            return describe_model(subject.model, subject.files, with_types=False)
    source = load_model(path)
    return describe_model(source.proto, (path, *source.weight_files), with_types=False)


def check_model(path: Path, settings: Settings, emit: Emit) -> Survey:
    with open_with_runner(path, settings, emit) as (subject, runner):
        return _survey(prepare(subject, settings, runner, emit), path, settings)


def survey_model(path: Path, settings: Settings, emit: Emit) -> Survey:
    """For the window, which shows the outline as soon as that is ready, and pictures of the repairs and samples."""

    def show(model: onnx.ModelProto, files: tuple[Path, ...]) -> None:
        emit(Outlined(describe_model(model, files, with_types=False)))

    is_as_stored = not (settings.cut_inputs or settings.cut_outputs or kind_of(path))
    with open_with_runner(path, settings, emit, show if is_as_stored else None) as (subject, runner):
        if not is_as_stored:
            show(subject.model, subject.files)
        emit(tensor_types(subject.model))
        prepared = prepare(subject, settings, runner, emit)
        emit(draw_repairs(prepared.subject.model, prepared.repaired))
        return dataclasses.replace(_survey(prepared, path, settings), samples=preview_of(prepared.exam))


def fix_model(path: Path, destination: Path, settings: Settings, emit: Emit) -> Fix:
    if settings.precision is Precision.BEST:
        raise UsageError("The best precision is found by timing engines.", "Use convert, or name a precision.")
    with open_with_runner(path, settings, emit) as (subject, runner):
        check_destination(destination, subject.files)
        prepared = prepare(subject, settings, runner, emit)
        repaired = prepared.repaired
        repaired.refuse_if_blocked()
        plan = _plan(prepared, settings.precision, emit)
        model = plan.typed_model(subject.workbench)
        emit(StageStarted(Stage.SAVE))
        files = subject.workbench.standalone(model, destination)
        for file in files:
            check_destination(file, subject.files)
        save_together(files)
        notes = (*prepared.exam.notes() * (plan.precision is not Precision.FP32), *plan.notes(repaired.as_written))
    command = trtexec_command(destination, input_specs(model.graph), repaired.ranges, repaired.target, plan.flags())
    return Fix(destination.absolute(), repaired.ranges, repaired.diagnosis, command, notes)


def _survey(prepared: Prepared, path: Path, settings: Settings) -> Survey:
    destination = settings.output or default_engine_path(path, host=settings.host)
    return Survey(prepared.repaired.ranges, prepared.repaired.diagnosis, destination)


def _plan(prepared: Prepared, precision: Precision, emit: Emit) -> Plan:
    target = prepared.repaired.target
    if precision in (Precision.AUTO, Precision.FP32):
        return Plan(Precision.FP32, prepared.repaired.model)
    if target.before("10" if precision is Precision.BF16 else "8.0"):
        next_step = "Give trtexec --fp16 instead." if precision is Precision.FP16 else "Choose another precision."
        raise UsageError(f"{target.name} cannot read {precision.label} from a graph.", next_step)
    from core.precision.planner import Planner  # which no other task here needs

    return Planner(prepared, emit).unconfirmed_plan(precision)
