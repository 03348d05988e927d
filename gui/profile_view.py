"""Where an engine's time goes, and how it compares with another engine."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from core.batch.jobs import LocalJob
from core.engine.figures import Figure, conditions_of, figures_of, recorded_profile, side_by_side, unlike
from core.engine.timings import Timings
from core.errors import Failure
from core.results import Profile
from gui.charts import Bar, HistogramChart
from gui.findings_view import Reveal
from gui.job_slot import JobSlot
from gui.layer_table import LayerTable
from gui.menus import ENGINE_FILTER
from gui.widgets import (
    STRETCH,
    Holder,
    Line,
    Part,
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
    warning,
)


def headline_tiles(timings: Timings) -> Part:
    tiles = []
    for figure in figures_of(timings)[: len(timings.headline())]:
        tiles.append(frame(column(Line(figure.text, "heading"), Line(figure.title, "muted"), spacing=0), "tile", 8))
        tiles[-1].setToolTip(figure.method)
    return row(*tiles)


class ProfileView(QWidget):
    def __init__(self, profile: Profile, engine: Path | None, reveal: Reveal | None) -> None:
        super().__init__()
        self._profile, self._engine = profile, engine
        timings = profile.timings
        self.jobs = JobSlot(self)
        self.comparison = Holder()
        self.compare_button = button("Compare with another engine…", self._ask_for_other, "small")
        energy = f" · {timings.energy} for each run" if timings.energy else ""
        header = stretching(Line(conditions_of(profile) + energy, "muted"), self.compare_button)
        parts: list[Part] = [header, self.comparison]
        spread: list[Part] = []
        if timings.histogram:
            chart = HistogramChart(timings.histogram, {"median": timings.median_ms, "99%": timings.p99_ms})
            spread.append(section(f"GPU time of {timings.runs:,} runs", chart, STRETCH))
        if timings.advice:
            spread.append(section("What stands out", *map(paragraph, timings.advice), STRETCH))
        if spread:
            parts.append(halves := row(*spread, spacing=24))
            for index in range(len(spread)):
                halves.setStretch(index, 1)
        if timings.layers:
            self.layers = LayerTable(timings, reveal)
            hint = Line("Each is timed apart, so they add up to more than a run.", "muted")
            parts.append(column(row(label("Layers", "section"), hint, STRETCH), self.layers, spacing=2))
        rows = [[label(item.title), label(item.text), paragraph(item.method, "muted")] for item in figures_of(timings)]
        furnish(self, column(*parts, section("How each figure was taken", grid(rows)), spacing=10), margin=0)

    def compare_with(self, other: Path) -> None:
        self.jobs.start(LocalJob(recorded_profile, other), lambda outcome: self._show_other(other, outcome))

    def _ask_for_other(self) -> None:
        start = str(self._engine.parent) if self._engine else ""
        if name := QFileDialog.getOpenFileName(self, "Compare with", start, ENGINE_FILTER)[0]:
            self.compare_with(Path(name))

    def _show_other(self, path: Path, other: Profile | Failure) -> None:
        if isinstance(other, Failure):
            self.comparison.present(warning(str(other)))
            return
        close = row(STRETCH, button("Close", self.comparison.present, "link"))
        table = grid([[None], *(_compared(*pair) for pair in side_by_side(self._profile.timings, other.timings))])
        table.addWidget(Line("This engine", "strong"), 0, 1, 1, 2)
        table.addWidget(Line(path.name, "strong"), 0, 3, 1, 2)
        table.addLayout(close, 0, 5)
        for position, stretch in ((2, 1), (4, 1), (5, 0)):
            table.setColumnStretch(position, stretch)
        self.comparison.present(frame(column(table, *map(warning, unlike(self._profile, other))), "tile"))


def _compared(ours: Figure, theirs: Figure) -> list[QWidget | None]:
    top = max(ours.value, theirs.value)
    ratio = label(f"{theirs.value / ours.value:.2f}× this one's" if ours.value else "", "muted")
    bars = Bar(ours.value, top), Bar(theirs.value, top, "muted")
    return [label(ours.title, "muted"), label(ours.text), bars[0], label(theirs.text), bars[1], ratio]
