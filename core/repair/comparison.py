"""Pictures of what each repair did. They go to the window, and are kept out of records."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every event is imported before the window shows
    from core.model.drawing import Drawing


@dataclass(frozen=True)
class Comparison:
    title: str
    caption: str
    before: "Drawing"
    after: "Drawing"


@dataclass(frozen=True)
class RepairsDrawn:
    """An event."""

    by_code: dict[str, Comparison]
