"""The main job: load, choose shapes, repair, build, verify, profile, save."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from core.destinations import check_engine_destination, default_engine_path
from core.engine.client import RunnerClient
from core.events import Diagnosed, Emit, ShapesChosen, Stage, StageStarted
from core.json_text import to_json
from core.record import EngineRecord, ModelIdentity, record_path
from core.results import Conversion
from core.reuse import EarlierResults, recognise, remember
from core.saving import save_together
from core.settings import Settings, check_settings
from core.verify.verdict import Status


def convert(model: Path, settings: Settings, emit: Emit) -> Conversion:
    """Raises a Failure if there is no engine to judge. A wrong engine is a result, but is not saved."""
    check_settings(settings)
    with contextlib.closing(RunnerClient(settings, emit)) as runner:
        if not settings.rebuild and (known := recognise(model)):
            destination, earlier = _look_up(*known, runner, settings)
            if found := earlier.find():
                return _reuse(*found, destination, emit)
        return _read_and_convert(model, runner, settings, emit)


def _read_and_convert(model: Path, runner: RunnerClient, settings: Settings, emit: Emit) -> Conversion:
    from core.converter import Converter  # importing these takes longer than giving back an earlier result
    from core.subject import open_subject

    with open_subject(model, emit, settings) as subject:
        destination, earlier = _look_up(subject.identity, subject.files, runner, settings)
        remember(subject.identity, subject.extents)
        if found := earlier.find():
            return _reuse(*found, destination, emit)
        engine, record = Converter(subject, runner, settings, emit).run(destination)
        if record.verdict.status is Status.WRONG:
            return Conversion(None, record)
        _save(engine, record, destination, emit)
        earlier.add(engine, record)
        return Conversion(destination, record)


def _look_up(
    model: ModelIdentity, files: Sequence[Path], runner: RunnerClient, settings: Settings
) -> tuple[Path, EarlierResults]:
    """Where the engine goes, and what was made before. `files` is the model's own file, then those of its weights."""
    destination = (settings.output or default_engine_path(files[0], host=settings.host)).absolute()
    check_engine_destination(destination, files)
    check_settings(settings, runner.toolchain)
    return destination, EarlierResults(model, settings, runner.toolchain)


def _reuse(engine: bytes, record: EngineRecord, destination: Path, emit: Emit) -> Conversion:
    emit(ShapesChosen(record.ranges))
    emit(Diagnosed(record.repairs))
    _save(engine, record, destination, emit)
    return Conversion(destination, record, is_reused=True)


def _save(engine: Path | bytes, record: EngineRecord, destination: Path, emit: Emit) -> None:
    emit(StageStarted(Stage.SAVE))
    save_together({destination: engine, record_path(destination): to_json(record).encode()})
