"""Pictures of what each repair did. They go to the window, and are kept out of records."""

from dataclasses import dataclass

from core.model.drawing import Drawing


@dataclass(frozen=True)
class Comparison:
    title: str
    caption: str
    before: Drawing
    after: Drawing


@dataclass(frozen=True)
class RepairsDrawn:
    """An event."""

    by_code: dict[str, Comparison]
