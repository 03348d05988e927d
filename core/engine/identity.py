"""What, besides a model and its settings, decides the engine that comes out."""

import functools

from core.cache import key_of
from core.engine.toolchain import Toolchain
from core.folders import ROOT
from core.record import file_sha256
from core.settings import Settings


def toolchain_key(toolchain: Toolchain, settings: Settings) -> str:
    machine = (toolchain.name, toolchain.gpu, toolchain.host, toolchain.python, toolchain.board.release)
    return key_of(repr(machine), _source_key(), *map(file_sha256, settings.plugins))


@functools.cache
def _source_key() -> str:
    """A checkout changes without a new version number."""
    files = sorted([*(ROOT / "core").rglob("*.py"), ROOT / "resources" / "operators.json"])
    return key_of(*(path.read_bytes() for path in files))
