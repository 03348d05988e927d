"""Gives back an earlier result when nothing that it depends on has changed."""

import dataclasses
from pathlib import Path

from core.cache import ENGINES, FACTS, key_of
from core.engine.identity import toolchain_key
from core.engine.toolchain import Toolchain
from core.record import EngineRecord, ModelIdentity, record_from, to_json
from core.samples.folder import list_samples
from core.settings import Settings
from core.verify.verdict import Status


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
