"""Tasks that look a model over or repair it, and build nothing."""

from pathlib import Path

from core.engine.trtexec import trtexec_command
from core.errors import UsageError
from core.events import Emit, Outlined, Stage, StageStarted
from core.model.describe import describe_model
from core.model.interface import input_specs
from core.model.load import load_model
from core.model.outline import ModelOutline
from core.precision.half import to_half
from core.results import Fix, Survey
from core.saving import check_destination, default_engine_path, save_together
from core.settings import Precision, Settings
from core.subject import open_subject, open_with_runner
from core.tensorflow.sources import kind_of


def outline_model(path: Path, emit: Emit) -> ModelOutline:
    if kind_of(path):
        with open_subject(path, emit) as subject:
            return describe_model(subject.model, subject.files, with_types=False)
    source = load_model(path)
    return describe_model(source.proto, (path, *source.weight_files), with_types=False)


def check_model(path: Path, settings: Settings, emit: Emit, outlines: bool = False) -> Survey:
    with open_with_runner(path, settings, emit) as (subject, runner):
        if outlines:
            emit(Outlined(describe_model(subject.model, subject.files)))
        repaired = subject.prepare(settings, runner)
    return Survey(repaired.ranges, repaired.diagnosis, settings.output or default_engine_path(path))


def survey_model(path: Path, settings: Settings, emit: Emit) -> Survey:
    """For the window, which shows the outline as soon as that is ready."""
    return check_model(path, settings, emit, outlines=True)


def fix_model(path: Path, destination: Path, settings: Settings, emit: Emit) -> Fix:
    with open_with_runner(path, settings, emit) as (subject, runner):
        check_destination(destination, subject.files)
        repaired = subject.prepare(settings, runner)
        target = repaired.target
        repaired.refuse_if_blocked()
        model = repaired.model
        if settings.precision is Precision.FP16:
            if target.before("8.0"):
                raise UsageError(f"{target.name} cannot read precision from a graph.", "Give trtexec --fp16 instead.")
            model = to_half(model, subject.workbench)
        emit(StageStarted(Stage.SAVE))
        files = subject.workbench.standalone(model, destination)
        for file in files:
            check_destination(file, subject.files)
        save_together(files)
    command = trtexec_command(
        destination, input_specs(model.graph), repaired.ranges, target, settings.precision is Precision.FP16
    )
    return Fix(destination.absolute(), repaired.ranges, repaired.diagnosis, command)
