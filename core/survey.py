"""Looks a model over before it is built."""

from pathlib import Path

from core.events import Emit, Outlined
from core.model.describe import describe_model
from core.model.load import load_model
from core.model.outline import ModelOutline
from core.results import Survey
from core.saving import default_engine_path
from core.settings import Settings
from core.subject import open_subject


def outline_model(path: Path, emit: Emit) -> ModelOutline:
    source = load_model(path)
    return describe_model(source.proto, (path, *source.weight_files), with_types=False)


def survey_model(path: Path, settings: Settings, emit: Emit) -> Survey:
    """The outline goes out as an event, since it is ready well before the rest."""
    with open_subject(path, emit) as subject:
        emit(Outlined(describe_model(subject.model, subject.files)))
        return Survey(subject.choose_shapes(settings.shapes), settings.output or default_engine_path(path))
