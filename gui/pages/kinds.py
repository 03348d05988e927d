"""Which page a file opens in. To add a kind, add a row; a file that matches none is a model."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from core.engine.header import looks_like_engine
from core.logs.lines import looks_like_log
from gui.context import Context
from gui.pages.engine_page import EnginePage
from gui.pages.log_page import LogPage
from gui.pages.page import Page

PageMaker = Callable[[Context, Path], Page]

_KINDS: list[tuple[Callable[[Path], bool], PageMaker]] = [
    (looks_like_engine, EnginePage),
    (looks_like_log, LogPage),
]


def page_kind(path: Path) -> PageMaker | None:
    with contextlib.suppress(OSError):  # the model's page explains a file that cannot be read
        return next((maker for matches, maker in _KINDS if matches(path)), None)
    return None
