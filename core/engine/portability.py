"""Whether an engine will load on a machine, and how to build it again if not. Nothing here loads it."""

import dataclasses
import re
from pathlib import Path

from core.engine.summary import EngineSummary, summarise_engine
from core.engine.toolchain import Toolchain
from core.events import Emit
from core.record import EngineRecord
from core.settings import Settings

_FIRST_TO_STATE_VERSION = 10


def read_engine(path: Path, emit: Emit) -> EngineSummary:
    """As a task, because matching a large engine with its record takes seconds."""
    return summarise_engine(path)


def reasons_not_to_load(summary: EngineSummary, toolchain: Toolchain) -> list[str]:
    """Sentences about the engine itself. `Toolchain.cannot_run` says what the machine lacks."""
    built, record = summary.built_by, summary.record
    both = f"It was built by {built}, and the machine has {toolchain.name}."
    if ("RTX" in built) != toolchain.is_rtx:
        return [f"{both} Neither loads the other's engines."]
    reasons = []
    theirs, ours = _version(built), _version(toolchain.tensorrt)
    is_vague = len(theirs) < 2  # an old header, which gives no version
    if ours[0] >= _FIRST_TO_STATE_VERSION if is_vague else theirs[:3] != ours[:3]:
        exception = "" if record else ", unless it was made version-compatible"
        reasons.append(f"{both} An engine loads only in the version that built it{exception}.")
    if record and record.gpu and toolchain.gpu and not toolchain.is_rtx:
        then, now = record.gpu, toolchain.gpu
        if then.compute_capability != now.compute_capability:
            reasons.append(
                f"It holds code for {then.name} (compute capability {then.compute_capability}), "
                f"which {now.name} ({now.compute_capability}) cannot run."
            )
    if record and record.settings.dla_core is not None and not toolchain.dla_cores:
        reasons.append("It was built for a DLA, and the machine has none.")
    return reasons


def model_of(summary: EngineSummary) -> Path | None:
    """The model that its record names, there or beside the engine."""
    if not summary.record:
        return None
    recorded = summary.record.model.path
    return next((path for path in (recorded, summary.path.parent / recorded.name) if path.exists()), None)


def settings_to_rebuild(record: EngineRecord, toolchain: Toolchain | None) -> Settings:
    """A record is only a text file, so the programs, libraries and destination that it names are not taken over."""
    old = record.settings
    return dataclasses.replace(
        old,
        python=None,
        host=None,
        plugins=(),
        output=None,
        target=None,
        samples=old.samples if old.samples and old.samples.exists() else None,
        optimization_level=old.optimization_level if toolchain and toolchain.optimization_levels else None,
        dla_core=old.dla_core if toolchain and (old.dla_core or 0) < toolchain.dla_cores else None,
        cudnn=old.cudnn and bool(toolchain and toolchain.cudnn_tactics),
        rebuild=True,
    )


def _version(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", text)]
