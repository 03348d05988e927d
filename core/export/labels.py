"""Class names, from the user's file or from what the model says of itself."""

import ast
import json
import re
from pathlib import Path
from typing import Any

from core.engine.summary import EngineSummary
from core.errors import UsageError

MAX_LABEL_BYTES = 2 << 20
_MAX_CLASSES = 100_000
_LITERALS = ("names", "stride", "batch", "channels", "imgsz", "args", "end2end", "kpt_shape", "kpt_names")
_FORM = "Give a UTF-8 text file with one class name on each line."


def read_labels(path: Path) -> tuple[str, ...]:
    if not path.is_file():
        raise UsageError(f"There is no labels file {path}.", "Check the path.")
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise UsageError(f"{path.name} is larger than {MAX_LABEL_BYTES >> 20} MiB.", _FORM)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        text = "\0"
    if "\0" in text or not text.strip():
        raise UsageError(f"{path.name} holds no class names that can be read.", _FORM)
    return _tidy(text.rstrip().split("\n"))


def stored_labels(summary: EngineSummary) -> tuple[str, ...]:
    """From `names`, which Ultralytics writes as a list or as a mapping from class numbers."""
    names = model_metadata(summary).get("names")
    if isinstance(names, dict):
        numbered = {int(key): name for key, name in names.items() if re.fullmatch(r"[0-9]{1,9}", str(key))}
        count = max(numbered, default=-1) + 1
        names = [numbered.get(index, "") for index in range(count)] if count <= _MAX_CLASSES else None
    return _tidy(names) if isinstance(names, list | tuple) else ()


def model_metadata(summary: EngineSummary) -> dict[str, Any]:
    """The model's metadata, overlaid with the engine's header. In ONNX, Ultralytics writes Python literals."""
    stored = summary.record.metadata if summary.record else ()
    return {key: _literal(text) if key in _LITERALS else text for key, text in stored} | summary.wrapper


def _literal(text: str) -> Any:
    """As JSON would hold it, or else still as text."""
    try:
        return json.loads(json.dumps(ast.literal_eval(text))) if len(text) <= MAX_LABEL_BYTES else text
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def _tidy(names: list[Any] | tuple[Any, ...]) -> tuple[str, ...]:
    """One line each and never blank: readers that skip blank lines would shift every later class."""
    return tuple(" ".join(str(name).split()) or f"class {index}" for index, name in enumerate(names))
