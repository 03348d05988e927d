"""The blocks of the main panel: the plan before a build, and the result or failure after it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QProgressBar

from core.engine.timings import Timings
from core.errors import Cancelled, Failure
from core.events import Note
from core.record import EngineRecord
from core.results import Conversion, Fix, Survey
from core.settings import Settings
from core.shapes.ranges import InputRange
from core.units import format_ms
from core.verify.verdict import Status, Verdict
from gui.findings_view import interface_changes, repairs_summary
from gui.widgets import (
    STRETCH,
    Line,
    Part,
    banner,
    button,
    column,
    frame,
    grid,
    label,
    paragraph,
    row,
    section,
    warning,
)

_TONES = {Status.VERIFIED: "good", Status.WRONG: "bad", Status.NOT_RUN: "warning"}
_HEADINGS = {Status.VERIFIED: "✓ Verified", Status.WRONG: "✕ Wrong answers", Status.NOT_RUN: "Built, but not run"}
_MOST_ROWS = 100
_LAYERS_SHOWN = 12


def ready_banner(settings: Settings, survey: Survey, cannot_run: str) -> Part:
    if survey.diagnosis.blockers:
        return banner("bad", "This model cannot be built yet", paragraph(survey.diagnosis.summary))
    plan = "Enginesmith will build the engine, check every output against the model, and time it."
    if cannot_run:
        plan = f"The engine can be built here, but not checked or timed. {cannot_run}"
    facts = Line(f"{settings.precision.label} precision · saved as {survey.destination}", "muted")
    return banner("neutral", "Ready to build", paragraph(plan), facts, *interface_changes(survey.diagnosis))


def fix_banner(fix: Fix) -> Part:
    copy = button("Copy command", lambda: QGuiApplication.clipboard().setText(fix.trtexec), "small")
    command = row(paragraph(fix.trtexec), copy)
    command.setStretch(0, 1)
    hint = paragraph(f"To build it with {fix.diagnosis.target}:", "muted")
    return banner("neutral", "Repaired model saved", Line(str(fix.model), "strong"), hint, command)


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
        for item in ranges[:_MOST_ROWS]
    ]
    guess = next((item.guess for item in ranges if item.guess), "")
    parts: list[Part] = [grid(rows)]
    if guess and edit:
        hint = paragraph(f"{guess} The engine takes only sizes in this range.", "muted")
        parts.append(line := row(hint, button("Change shapes…", edit, "small")))
        line.setStretch(0, 1)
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


def result_sections(conversion: Conversion) -> list[Part]:
    record = conversion.record
    parts = [_verdict_banner(record, conversion.engine), *interface_changes(record.repairs), *map(_note, record.notes)]
    if record.timings:
        parts.append(row(*(_tile(title, value) for title, value in record.timings.headline())))
    if record.verdict.outputs:
        parts.append(_outputs_section(record.verdict))
    parts += repairs_summary(record.repairs)
    if record.timings:
        parts.append(_layers_section(record.timings))
    return parts + shapes_section(record.ranges, None)


def _verdict_banner(record: EngineRecord, engine: Path | None) -> Part:
    verdict = record.verdict
    reason = verdict.reason
    if verdict.status is Status.NOT_RUN:
        reason = f"Nothing is known about its answers or speed. {reason}"
    if engine:
        where = row(
            Line(str(engine), "strong"),
            button("Copy path", lambda: QGuiApplication.clipboard().setText(str(engine)), "small"),
            button("Show folder", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(engine.parent)), "small"),
        )
        where.setStretch(0, 1)
    else:
        where = row(paragraph(f"The engine was not saved. {record.next_step}", "strong"))
    return banner(
        _TONES[verdict.status], _HEADINGS[verdict.status], paragraph(reason), Line(record.summary, "muted"), where
    )


def _note(note: Note) -> Part:
    return warning(note.text) if note.important else paragraph(note.text, "muted")


def _tile(title: str, value: str) -> Part:
    return frame(column(Line(value, "heading"), Line(title, "muted"), spacing=0), "tile", 8)


def _outputs_section(verdict: Verdict) -> Part:
    wrong_first = sorted(verdict.outputs, key=lambda output: output.status is not Status.WRONG)
    rows = [
        [Line(output.name), label(output.status.value, _TONES[output.status]), Line(output.detail, "muted")]
        for output in wrong_first[:_MOST_ROWS]
    ]
    return section("Outputs", grid(rows))


def _layers_section(timings: Timings) -> Part:
    rows = []
    for layer, share in timings.slowest_layers()[:_LAYERS_SHOWN]:
        bar = QProgressBar()
        bar.setTextVisible(False)
        bar.setFixedWidth(120)
        bar.setValue(round(100 * layer.ms / (max(other.ms for other in timings.layers) or 1)))
        rows.append([label(format_ms(layer.ms)), label(f"{share:.0%}", "muted"), bar, Line(layer.name)])
    return section("Slowest layers", grid(rows), paragraph(timings.method, "muted"))
