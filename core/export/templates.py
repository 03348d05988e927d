"""Fills in the templates. Users' text reaches code only through the filters here, which keep it text."""

from collections.abc import Iterable
from typing import Any

import jinja2

from core.folders import RESOURCES
from core.units import format_bytes, format_ms, some_of


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(RESOURCES / "templates"),
        autoescape=template.endswith(".html"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"python": _python, "c": _c_string, "braces": _braces}
    environment.filters |= {"bytes": format_bytes, "ms": format_ms, "some": some_of}
    return environment.get_template(f"{template}.j2").render(values)


def _python(value: object) -> str:
    text = ascii(value)
    return text if '"' in text or "\\" in text else text.replace("'", '"')


def _c_string(text: str) -> str:
    """A literal for C++ and for protobuf's text format."""
    codes = text.encode(errors="replace")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\?' else f"\\{c:03o}" for c in codes) + '"'


def _braces(numbers: Iterable[float]) -> str:
    return "{" + ", ".join(map(str, numbers)) + "}"
