"""Past builds. Each has three files of its own and there is no index, so windows can share the folder."""

import collections
import contextlib
import gzip
import io
import itertools
import json
import os
import time
import uuid
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from core.batch.outcomes import Brief, Outcome, brief_of
from core.errors import Cancelled, Failure, Refused
from core.events import Emit, LogLine, Severity
from core.folders import data_folder
from core.logs.stamps import TimedLine
from core.record import file_sha256
from core.results import Conversion
from core.saving import save_together
from core.settings import Settings
from core.stored import documents

MOST_ENTRIES = 200
MOST_BYTES = 200 << 20
_LINES_PER_BLOCK = 2000
_ORPHAN_SECONDS = 3600  # until then, a file with no entry may be one that another window is saving
_ENTRY, _RESULT, _LOG = "entry.json", "result.json", "log.gz"


@dataclass(frozen=True)
class Entry:
    """What the list shows."""

    key: str  # sorts by time
    finished: float
    model: Path
    host: str | None
    brief: Brief


@dataclass(frozen=True)
class PastBuild:
    settings: Settings
    outcome: Outcome
    engine_problem: str  # why the engine file is no longer the one described


@dataclass(frozen=True)
class _Result:
    settings: Settings
    conversion: Conversion | None = None
    failure: tuple[str, str, tuple[str, ...], tuple[str, ...]] = ("", "", (), ())
    cancelled: bool = False


def add_entry(model: Path, settings: Settings, outcome: Outcome, log: Iterable[LogLine]) -> Entry:
    now = time.time()
    key = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 1e6):06}-{uuid.uuid4().hex[:8]}"
    entry = Entry(key, now, model, settings.host, brief_of(outcome))
    if isinstance(outcome, Failure):
        failure = (outcome.cause, outcome.next_step, outcome.details, outcome.nodes)
        result = _Result(settings, failure=failure, cancelled=isinstance(outcome, Cancelled))
    else:
        result = _Result(settings, outcome)
    # The entry comes last, so that a listed build is a whole one.
    parts = {_LOG: _pack(log), _RESULT: documents.encode(result), _ENTRY: documents.encode(entry)}
    save_together({_file(key, part): content for part, content in parts.items()})
    _prune()
    return entry


def read_entries(emit: Emit) -> tuple[list[Entry], list[str]]:
    """Newest first, and a sentence for each that could not be read."""
    entries, problems = [], []
    for path in sorted(_folder().glob(f"*.{_ENTRY}"), reverse=True):
        try:
            entries.append(documents.read(path, Entry))
        except Refused as failure:
            if path.exists():  # or another window has just removed it
                problems.append(failure.cause)
    return entries, problems


def replay(key: str, emit: Emit) -> PastBuild:
    """Emits the build's log. A damaged log does not cost the result, nor a damaged result the log."""
    try:
        with _file(key, _LOG).open("rb") as file, gzip.open(file) as blocks:
            if not file.peek(1):  # as a power cut leaves it
                raise EOFError
            for block in blocks:
                for line in documents.convert(json.loads(block), list[TimedLine]):
                    emit(line)
    except (OSError, EOFError, ValueError, zlib.error):
        emit(LogLine(Severity.WARNING, "The rest of this log is missing or damaged."))
    result = documents.read(_file(key, _RESULT), _Result)
    if result.conversion:
        return PastBuild(result.settings, result.conversion, _engine_problem(result.conversion))
    return PastBuild(result.settings, (Cancelled if result.cancelled else Failure)(*result.failure), "")


def remove_entries(keys: Iterable[str] | None = None) -> None:
    """All of them by default, damaged ones too. Engines are never touched."""
    for key in [_key_of(path) for path in _folder().glob(f"*.{_ENTRY}")] if keys is None else keys:
        for part in (_ENTRY, _RESULT, _LOG):
            _file(key, part).unlink(missing_ok=True)


def _engine_problem(conversion: Conversion) -> str:
    try:
        if conversion.engine and file_sha256(conversion.engine) != conversion.record.engine_sha256:
            return f"{conversion.engine.name} has been replaced since. These results are not about the present file."
    except OSError:
        return f"{conversion.engine} is no longer there."
    return ""


def _pack(log: Iterable[LogLine]) -> bytes:
    """In blocks, since one long call would hold up the window's thread."""
    import msgspec

    packed, lines = io.BytesIO(), iter(log)
    with gzip.open(packed, "wb", compresslevel=1) as file:
        while block := list(itertools.islice(lines, _LINES_PER_BLOCK)):
            file.write(json.dumps(msgspec.to_builtins(block)).encode() + b"\n")
    return packed.getvalue()


def _prune() -> None:
    keys = sorted((_key_of(path) for path in _folder().glob(f"*.{_ENTRY}")), reverse=True)
    sizes: collections.Counter[str] = collections.Counter()
    for path in _folder().iterdir():
        with contextlib.suppress(OSError):  # another window may be pruning too
            status = path.stat()
            sizes[_key_of(path)] += status.st_size
            if _key_of(path) not in keys and time.time() - status.st_mtime > _ORPHAN_SECONDS:
                path.unlink()
    fitting = sum(total <= MOST_BYTES for total in itertools.accumulate(sizes[key] for key in keys))
    remove_entries(keys[max(min(fitting, MOST_ENTRIES), 1) :])


def _folder() -> Path:
    return data_folder() / "history"


def _file(key: str, part: str) -> Path:
    return _folder() / f"{os.path.basename(key)}.{part}"


def _key_of(path: Path) -> str:
    return path.name.partition(".")[0]
