"""Gives back an earlier result when nothing that it depends on has changed."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from core.cache import ENGINES, FACTS, key_of
from core.engine.identity import toolchain_key
from core.engine.toolchain import Toolchain
from core.errors import Refused
from core.json_text import to_json
from core.model.extent import Extent
from core.record import EngineRecord, ModelIdentity, file_sha256, record_from
from core.samples.folder import list_samples
from core.settings import Settings
from core.verify.verdict import Status


def remember(model: ModelIdentity, extents: Sequence[Extent]) -> None:
    """Notes where the model keeps its weights, so that it can be recognised without being parsed."""
    places = [(str(item.path.absolute()), item.offset, item.length) for item in extents]
    with contextlib.suppress(OSError):
        FACTS.write(_file_key(model.path), json.dumps([model.sha256, places]).encode())


def recognise(path: Path) -> tuple[ModelIdentity, tuple[Path, ...]] | None:
    """A model that was read before, and its files. All is hashed again; the date only says if that is worth it."""
    with contextlib.suppress(OSError, Refused):
        if text := FACTS.read(_file_key(path)):
            sha256, places = json.loads(text)
            extents = [Extent(Path(file), offset, length) for file, offset, length in places]
            files = (path, *dict.fromkeys(item.path for item in extents))
            if all(file.is_file() for file in files) and file_sha256(path) == sha256:
                weights = hashlib.sha256()
                for item in extents:
                    weights.update(item.read())
                return ModelIdentity(path.absolute(), sha256, weights.hexdigest() if extents else None), files
    return None


def _file_key(path: Path) -> str:
    return key_of("model", str(path.absolute()), str(path.stat().st_mtime_ns))


class EarlierResults:
    def __init__(self, model: ModelIdentity, settings: Settings, toolchain: Toolchain) -> None:
        self._model = model
        self._settings = settings
        self._cannot_run = toolchain.cannot_run
        self._key = key_of(
            "result",
            repr((model.sha256, model.weights_sha256, toolchain.cannot_run, toolchain.board.power_mode)),
            repr(dataclasses.replace(settings, output=None, rebuild=False)),
            list_samples(settings.samples).fingerprint() if settings.samples else "",
            toolchain_key(toolchain, settings),
        )

    def find(self) -> tuple[bytes, EngineRecord] | None:
        text = None if self._settings.rebuild else FACTS.read(self._key)
        record = record_from(text, "The cached record") if text else None
        engine = record and ENGINES.read(record.engine_sha256)
        if not (record and engine):
            return None
        return engine, dataclasses.replace(record, model=self._model, settings=self._settings)

    def add(self, engine: Path, record: EngineRecord) -> None:
        """A result that a passing trouble left unverified or untimed is not one to repeat."""
        is_whole = record.verdict.status is Status.VERIFIED and (record.timings or not self._settings.timing)
        if (is_whole or self._cannot_run) and ENGINES.has_room_for(record.engine_bytes):
            ENGINES.write(record.engine_sha256, engine.read_bytes())
            FACTS.write(self._key, to_json(record).encode())
