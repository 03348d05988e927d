"""Dataclasses kept as JSON files with a format version. A field with a default can be added at any time."""

import json
from pathlib import Path
from typing import Any, TypeVar

from core.errors import Refused
from core.json_text import to_json

FORMAT = 1
_LARGEST_BYTES = 64 << 20

Content = TypeVar("Content")


class NewerFormat(Refused):
    """The file is sound, so it must not be replaced."""


def encode(content: object) -> bytes:
    return to_json({"format": FORMAT, "content": content}).encode()


def read(path: Path, kind: type[Content]) -> Content:
    """Raises Refused if the file is missing, damaged or newer than this program."""
    try:
        with path.open("rb") as file:
            document = json.loads(file.read(_LARGEST_BYTES), parse_constant=str)
        if document["format"] > FORMAT:
            raise NewerFormat(f"{path} was written by a newer Enginesmith.", "Update Enginesmith.")
        return convert(document["content"], kind)
    except NewerFormat:
        raise
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from error
    except Exception as error:  # the classes' own checks raise what they like
        raise Refused(f"{path} is damaged.", details=[str(error)]) from error


def convert(plain: Any, kind: type[Content]) -> Content:
    import msgspec

    return msgspec.convert(plain, kind, dec_hook=lambda wanted, value: wanted(value))
