"""Writes dataclasses as JSON."""

import dataclasses
import json
from typing import Any


def to_json(value: object) -> str:
    """Any result or record as JSON."""
    return json.dumps(value, default=_plain, indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)
