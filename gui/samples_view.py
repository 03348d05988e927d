"""A model's samples, and what the network sees of them."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from core.errors import Failure
from core.job import Job
from core.results import SamplesPreview
from core.samples.recipe import IS_A_GUESS
from core.settings import Precision, Settings, Task
from gui.job_slot import JobSlot
from gui.widgets import (
    STRETCH,
    Holder,
    Line,
    Part,
    Picture,
    button,
    column,
    furnish,
    label,
    paragraph,
    row,
    stretching,
    warning,
)

TASKS = {
    Task.CLASSIFY: "Classification",
    Task.DETECT: "Detection",
    Task.SEGMENT: "Segmentation",
    Task.EMBED: "Embedding",
    Task.VALUES: "Plain values",
}
_TYPING_MS = 300


def samples_section(
    settings: Settings, preview: SamplesPreview | None, edit: Callable[[], object], remove: Callable[[], object]
) -> Part:
    title = label("Samples", "section")
    if not settings.samples:
        hint = paragraph(
            "Drop a folder of pictures or .npy files here to test on real inputs, not made-up ones.", "muted"
        )
        if settings.precision in (Precision.INT8, Precision.BEST):
            hint = warning("INT8 needs samples to calibrate on. Drop a folder of pictures or .npy files here.")
        line = row(title, hint, button("Add samples…", edit, "small"))
        line.setStretch(1, 1)
        return line
    header = row(
        title, Line(str(settings.samples)), button("Change…", edit, "small"), button("Remove", remove, "small")
    )
    header.setStretch(1, 1)
    if not preview:
        return header
    facts = [paragraph(preview.summary), *_facts(preview, settings)]
    if not preview.pictures:
        return column(header, *facts, spacing=4)
    return column(header, stretching(column(*facts, STRETCH, spacing=2), _thumbnails(preview, 280, 68)), spacing=4)


class LivePreview(QWidget):
    """Follows the settings while it is visible."""

    proposed = Signal(object)  # the recipe that is used while none is chosen

    def __init__(self, model: Path) -> None:
        super().__init__()
        self.preview: SamplesPreview | None = None
        self.jobs = JobSlot(self)
        self._model = model
        self._wanted = Settings()
        self._shown: Settings | None = None
        self._memo = b""
        self._status, self._body = label(role="muted"), Holder()
        header = row(label("What the network sees", "section"), STRETCH, self._status)
        furnish(self, column(header, self._body, STRETCH, spacing=6), margin=0)
        self._typing = QTimer(self)
        self._typing.setSingleShot(True)
        self._typing.setInterval(_TYPING_MS)
        self._typing.timeout.connect(self._refresh)

    def follow(self, settings: Settings) -> None:
        self._wanted = dataclasses.replace(settings, budget=None)
        self._typing.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        """Also when the dialog closes, which no job may outlive."""
        if self.jobs.is_busy:
            self.jobs.stop()
            self._shown = None

    def _refresh(self) -> None:
        if not self.isVisible() or self._wanted == self._shown:
            return
        self._shown = settings = self._wanted
        self._status.setText("Reading…" if settings.samples else "")
        if settings.samples:
            self.jobs.start(Job("core.samples.preview:preview_samples", self._model, settings, self._memo), self._show)
        else:
            self.jobs.stop()
            self._body.present(paragraph("Choose a folder of pictures to see a few of them here.", "muted"))

    def _show(self, outcome: Any) -> None:
        self._status.clear()
        if isinstance(outcome, Failure):
            self.preview = None
            self._body.present(warning(str(outcome)))
            return
        preview, self._memo = outcome
        self.preview = preview
        if preview.recipe and not self._wanted.recipe:
            self.proposed.emit(preview.recipe)
        pictures = [row(_thumbnails(preview, 300, 96), STRETCH)] if preview.pictures else []
        self._body.present(*pictures, *_facts(preview, self._wanted), paragraph(preview.summary, "muted"))


def _facts(preview: SamplesPreview, settings: Settings) -> list[Part]:
    facts: list[Part] = [Line(f"Task: {TASKS[preview.task]}", "muted")]
    if recipe := preview.recipe:
        ends = [
            gain * pixel + shift for gain, shift in zip(recipe.gain, recipe.offset, strict=True) for pixel in (0, 255)
        ]
        text = f"Recipe: {str(recipe).replace(',', ', ')}. Values from {min(ends):.3g} to {max(ends):.3g}."
        facts.append(paragraph(text, "muted"))
        if not settings.recipe:
            facts.append(warning(f"The recipe {IS_A_GUESS}"))
    return facts


def _thumbnails(preview: SamplesPreview, width: int, height: int) -> Part:
    """As many as fit."""
    pictures = [Picture(jpeg, height, "A sample as the network sees it") for jpeg in preview.pictures]
    fitting = max(width // pictures[0].sizeHint().width(), 1)
    for picture in pictures[:fitting]:
        picture.setFixedSize(picture.sizeHint())
    return column(row(*pictures[:fitting], spacing=4), STRETCH)
