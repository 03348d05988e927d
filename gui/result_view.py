"""What a build gave: its verdict and headline figures, with the detail on tabs below."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QPoint, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QScrollArea, QTabBar, QWidget

from core.batch.outcomes import VERDICT_WORDS
from core.cache import PICTURES
from core.engine.figures import profile_of
from core.record import EngineRecord
from core.results import Conversion
from core.verify.verdict import Status, Verdict
from gui.findings_view import Reveal, interface_changes, repairs_summary
from gui.precision_view import precision_sections
from gui.profile_view import ProfileView, headline_tiles
from gui.report_views import MOST_ROWS, note_line, shapes_section
from gui.widgets import (
    STRETCH,
    Line,
    Part,
    Picture,
    banner,
    button,
    column,
    frame,
    furnish,
    grid,
    label,
    paragraph,
    row,
    section,
    stretching,
)

_TONES = {status: tone for status, (_, tone) in VERDICT_WORDS.items()}
_HEADINGS = {Status.VERIFIED: "✓ Verified", Status.WRONG: "✕ Wrong answers", Status.NOT_RUN: "Built, but not run"}


class Details(QWidget):
    """Tabs inside a panel that scrolls. Each takes only the height that it needs, and an empty one is left out."""

    def __init__(self, pages: Mapping[str, Sequence[Part]]) -> None:
        super().__init__()
        self.pages = {title: frame(column(*parts, spacing=12), margin=0) for title, parts in pages.items() if parts}
        self.tabs = QTabBar()
        self.tabs.setUsesScrollButtons(False)
        for title in self.pages:
            self.tabs.addTab(title)
        furnish(self, column(row(self.tabs, STRETCH), *self.pages.values(), spacing=0), margin=0)
        self.tabs.setHidden(len(self.pages) < 2)
        self._scrolling = QTimer(self)  # once the new page has its size
        self._scrolling.setSingleShot(True)
        self._scrolling.setInterval(20)
        self._scrolling.timeout.connect(self._scroll_to_page)
        self.tabs.currentChanged.connect(self._show_current)
        self.tabs.currentChanged.connect(lambda: self._scrolling.start())
        self._show_current()

    def _show_current(self) -> None:
        for index, page in enumerate(self.pages.values()):
            page.setHidden(index != self.tabs.currentIndex())

    def _scroll_to_page(self) -> None:
        panel = self.parentWidget()
        while panel and not isinstance(panel, QScrollArea):
            panel = panel.parentWidget()
        if isinstance(panel, QScrollArea):
            panel.verticalScrollBar().setValue(self.mapTo(panel.widget(), QPoint()).y() - 8)


def result_sections(
    conversion: Conversion, reveal: Reveal | None = None, rebuild: Callable[[], None] | None = None
) -> list[Part]:
    record, profile = conversion.record, profile_of(conversion.record)
    parts = [_verdict_banner(record, conversion.engine)]
    if conversion.is_reused:
        text = paragraph(f"Nothing had changed since the build of {built_at(record)}, so its engine is reused.")
        parts.append(stretching(text, *[button("Rebuild anyway", rebuild, "small")] if rebuild else []))
    parts += [*interface_changes(record.repairs), *(note_line(note) for note in record.notes if note.important)]
    if profile:
        parts.append(headline_tiles(profile.timings))
    notes = [note_line(note) for note in record.notes if not note.important]
    pages: dict[str, list[Part]] = {
        "Accuracy": accuracy_sections(record.verdict),
        "Precision": precision_sections(record, reveal),
        "Profile": [ProfileView(profile, conversion.engine, reveal)] if profile else [],
        "Build": [
            *([section("Notes", *notes)] if notes else []),
            *repairs_summary(record.repairs),
            *shapes_section(record.ranges, None),
        ],
    }
    return [*parts, Details(pages)]


def accuracy_sections(verdict: Verdict) -> list[Part]:
    wrong_first = sorted(verdict.outputs, key=lambda output: output.status is not Status.WRONG)
    rows = [
        [Line(output.name), label(output.status.value, _TONES[output.status]), Line(output.detail, "muted")]
        for output in wrong_first[:MOST_ROWS]
    ]
    parts: list[Part] = [paragraph(verdict.agreement, "strong")] if verdict.agreement else []
    parts += [grid(rows)] if rows else []
    title = f"Worst sample: {verdict.worst_sample}" if verdict.worst_sample else "Worst of the made-up inputs"
    if jpeg := PICTURES.read(verdict.picture):
        parts.append(column(Line(title, "section"), Picture(jpeg, 240, title), spacing=4))
    elif verdict.worst_sample:
        parts.append(Line(title, "muted"))
    return parts


def built_at(record: EngineRecord) -> str:
    return record.created.replace("T", " ").replace("+00:00", " UTC")


def _verdict_banner(record: EngineRecord, engine: Path | None) -> Part:
    verdict = record.verdict
    reason = verdict.reason
    if verdict.status is Status.NOT_RUN:
        reason = f"Nothing is known about its answers or speed. {reason}"
    if engine:
        where = stretching(
            Line(str(engine), "strong"),
            button("Copy path", lambda: QGuiApplication.clipboard().setText(str(engine)), "small"),
            button("Show folder", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(engine.parent)), "small"),
        )
    else:
        where = row(paragraph(f"The engine was not saved. {record.next_step}", "strong"))
    return banner(
        _TONES[verdict.status], _HEADINGS[verdict.status], paragraph(reason), Line(record.summary, "muted"), where
    )
