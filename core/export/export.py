"""Exports an engine for a program or server. Nothing here loads it, so no GPU is needed."""

import contextlib
import importlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from core.destinations import check_destination
from core.engine.summary import summarise_engine
from core.errors import UsageError
from core.events import Emit, Stage, StageStarted
from core.export.bundle import Bundle
from core.export.kinds import KINDS, Export
from core.export.labels import read_labels, stored_labels
from core.record import file_sha256
from core.saving import save_together
from core.units import count_of
from core.verify.verdict import Status


def export_engine(engine: Path, kind: str, folder: Path, labels: Path | None, emit: Emit) -> Export:
    """`labels` names a file of class names, which replace the model's own."""
    if kind not in KINDS:
        raise UsageError(f"An engine cannot be exported as '{kind}'.", f"Choose one of {', '.join(KINDS)}.")
    emit(StageStarted(Stage.SAVE, kind))
    summary = summarise_engine(engine)
    names = read_labels(labels) if labels else stored_labels(summary)
    with tempfile.TemporaryDirectory(prefix="enginesmith-") as scratch:
        bundle = Bundle(summary, names, Path(os.path.abspath(folder)), Path(scratch))
        if labels:
            _check_count(labels, bundle)
        importlib.import_module(f"core.export.{kind}").write(bundle)
        _save_new({path: content for path, content in bundle.files.items() if not _is_there(path, content)})
    if summary.record and summary.record.verdict.status is not Status.VERIFIED and kind != "html":
        bundle.notes.append(f"This engine is not verified. {summary.record.verdict.reason}")
    return Export(tuple(bundle.files), tuple(bundle.notes))


def _check_count(labels: Path, bundle: Bundle) -> None:
    """One name too many or too few, such as "background", would shift every class."""
    summary = bundle.summary
    classes = len(stored_labels(summary)) or (bundle.interface.class_count if summary.record else 0)
    if classes > 1 and classes != len(bundle.labels):
        raise UsageError(
            f"{labels.name} has {count_of(len(bundle.labels), 'name')}, but the model has {classes:,} classes.",
            "Give one name on each line, for each class in order.",
        )


def _is_there(path: Path, content: Path | bytes) -> bool:
    """Raises UsageError if something else is: even a file that we wrote may have been edited since."""
    check_destination(path, [])
    if not os.path.lexists(path):
        return False
    if not (path.is_file() and _holds(path, content)):
        raise UsageError(
            f"{path} exists and differs from what this export would write, so nothing was written.",
            "Remove it, or choose another folder.",
        )
    return True


def _holds(path: Path, content: Path | bytes) -> bool:
    if isinstance(content, bytes):
        return path.stat().st_size == len(content) and path.read_bytes() == content
    return path.samefile(content) or file_sha256(path) == file_sha256(content)


def _save_new(files: Mapping[Path, Path | bytes]) -> None:
    """A failure leaves not even an empty folder, which Triton would take for a broken model."""
    missing = sorted({parent for path in files for parent in path.parents if not parent.exists()})
    try:
        for parent in missing:
            parent.mkdir(exist_ok=True)
        if files:
            save_together(files)
    except BaseException:
        for parent in reversed(missing):
            with contextlib.suppress(OSError):
                parent.rmdir()
        raise
