"""The blocks of the main panel: the plan before a build, or why there is no engine."""

from collections.abc import Callable, Sequence

from PySide6.QtGui import QGuiApplication

from core.errors import Cancelled, Failure
from core.events import Note
from core.results import Fix, Survey
from core.settings import Settings
from core.shapes.ranges import InputRange
from gui.findings_view import interface_changes
from gui.widgets import (
    STRETCH,
    Line,
    Part,
    banner,
    button,
    frame,
    grid,
    label,
    paragraph,
    row,
    section,
    stretching,
    warning,
)

MOST_ROWS = 100


def ready_banner(settings: Settings, survey: Survey, cannot_run: str, *remedy: Part) -> Part:
    if survey.diagnosis.blockers:
        return banner("bad", "This model cannot be built yet", paragraph(survey.diagnosis.summary))
    plan = "Enginesmith will build the engine, check every output against the model, and time it."
    if cannot_run:
        plan = f"The engine can be built here, but not checked or timed. {cannot_run}"
    facts = Line(f"{settings.precision.label} precision · will be saved as {survey.destination}", "muted")
    return banner(
        "neutral", "Ready to build", stretching(paragraph(plan), *remedy), facts, *interface_changes(survey.diagnosis)
    )


def fix_banner(fix: Fix) -> Part:
    copy = button("Copy command", lambda: QGuiApplication.clipboard().setText(fix.trtexec), "small")
    command = stretching(paragraph(fix.trtexec), copy)
    hint = paragraph(f"To build it with {fix.diagnosis.target}:", "muted")
    notes = map(note_line, fix.notes)
    return banner("neutral", "Repaired model saved", Line(str(fix.model), "strong"), *notes, hint, command)


def install_banner(missing: Failure, install: Callable[[], None]) -> Part:
    return banner(
        "neutral",
        "TensorFlow is needed",
        paragraph(missing.cause),
        row(button("Install TensorFlow", install, "primary"), STRETCH),
    )


def shapes_section(ranges: Sequence[InputRange], edit: Callable[[], None] | None) -> list[Part]:
    rows = [
        [
            Line(item.name),
            Line(str(item)),
            frame(row(label("guess", "badge"), STRETCH), margin=0) if item.guess else label(),
        ]
        for item in ranges[:MOST_ROWS]
    ]
    guess = next((item.guess for item in ranges if item.guess), "")
    parts: list[Part] = [grid(rows)]
    if guess and edit:
        hint = paragraph(f"{guess} The engine takes only sizes in this range.", "muted")
        parts.append(stretching(hint, button("Change shapes…", edit, "small")))
    return [section("Input shapes", *parts)] if ranges else []


def failure_banner(failure: Failure, heading: str, reveal: Callable[[Sequence[str]], None] | None) -> Part:
    if isinstance(failure, Cancelled):
        return banner("neutral", "Cancelled", paragraph("Nothing was saved, and any earlier engine is as it was."))
    parts: list[Part] = [paragraph(failure.cause, "strong")]
    parts += [paragraph(line[:600], "muted") for line in failure.details[:20]]
    if failure.next_step:
        parts.append(paragraph(failure.next_step))
    if failure.nodes and reveal:
        parts.append(row(button("Show in the model", lambda: reveal(failure.nodes), "small"), STRETCH))
    return banner("bad", heading, *parts)


def note_line(note: Note) -> Part:
    return warning(note.text) if note.important else paragraph(note.text, "muted")
