"""What the window remembers about itself."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from core.errors import Failure, Refused
from core.folders import data_folder
from core.saving import save_together
from core.stored import documents

_MOST_RECENT = 10


@dataclass
class Layout:
    geometry: str = ""  # the toolkit's own bytes in base64, like each of `splitters`
    splitters: dict[str, str] = field(default_factory=dict)
    dark: bool | None = None
    recent: tuple[Path, ...] = ()  # newest first
    hosts: tuple[str, ...] = ()  # typed in, rather than found in the SSH config

    def add_recent(self, *paths: Path) -> None:
        self.recent = tuple(dict.fromkeys((*paths, *self.recent)))[:_MOST_RECENT]


def read_layout() -> tuple[Layout, str]:
    """Also what was wrong with the stored one, if anything."""
    try:
        return documents.read(_file(), Layout), ""
    except Refused as failure:
        is_first_run = isinstance(failure.__cause__, FileNotFoundError)
        return Layout(), "" if is_first_run else f"{failure.cause} The window has its usual layout."


def change_layout(change: Callable[[Layout], None]) -> None:
    """Applies it to what is stored now, which keeps what another window has added."""
    try:
        layout = documents.read(_file(), Layout)
    except documents.NewerFormat:
        return
    except Refused:
        layout = Layout()
    change(layout)
    with contextlib.suppress(Failure):  # not worth interrupting anyone for
        save_together({_file(): documents.encode(layout)})


def _file() -> Path:
    return data_folder() / "layout.json"
