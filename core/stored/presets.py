"""Named settings. Each is a file of its own, so that damage or a second window cannot cost the others."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path

from core.errors import Refused, UsageError
from core.folders import data_folder
from core.saving import save_together
from core.settings import Settings
from core.stored import documents

_LONGEST_NAME = 60
# These belong to one model or one machine.
_LEFT_ALONE = ("shapes", "output", "cut_inputs", "cut_outputs", "repair", "skip", "target", "host", "python")


@dataclass(frozen=True)
class Preset:
    name: str
    settings: Settings

    def applied_to(self, settings: Settings) -> Settings:
        return dataclasses.replace(self.settings, **{name: getattr(settings, name) for name in _LEFT_ALONE})


DEFAULTS = Preset("Default settings", Settings())


def read_presets() -> tuple[list[Preset], list[str]]:
    """In order of name, and a sentence for each file that could not be read."""
    presets, problems = [], []
    for path in _folder().glob("*.json"):
        try:
            presets.append(documents.read(path, Preset))
        except Refused as failure:
            problems.append(f"A preset is left out: {failure.cause}")
    return sorted(presets, key=lambda preset: preset.name.casefold()), problems


def save_preset(name: str, settings: Settings) -> Preset:
    """Replaces any of that name."""
    name = " ".join(name.split())
    if not 0 < len(name) <= _LONGEST_NAME:
        raise UsageError(f"A preset's name must have from 1 to {_LONGEST_NAME} characters.")
    preset = Preset(name, Preset(name, settings).applied_to(Settings()))
    save_together({_file(name): documents.encode(preset)})
    return preset


def delete_preset(name: str) -> None:
    _file(name).unlink(missing_ok=True)


def _folder() -> Path:
    return data_folder() / "presets"


def _file(name: str) -> Path:
    return _folder() / f"{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:16]}.json"
