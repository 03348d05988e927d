"""The precisions that were compared, and the nodes that kept a higher one."""

import functools
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from core.batch.outcomes import VERDICT_WORDS
from core.record import Candidate, EngineRecord
from core.units import count_of, some_of
from core.verify.verdict import Status
from gui.charts import Bar
from gui.findings_view import Reveal
from gui.menus import menu_text
from gui.widgets import STRETCH, Line, Part, button, frame, grid, label, paragraph, row, section, tooltip

_LINKS_IN_A_ROW, _MOST_LINKS = 4, 16


def precision_sections(record: EngineRecord, reveal: Reveal | None) -> list[Part]:
    parts = [_candidates_section(record)] if record.candidates else []
    for title, why, nodes in (
        ("Kept in FP32", "would overflow or lose too much in FP16", record.kept_float),
        ("Left out of INT8", "would cost too much accuracy in INT8", record.left_out_of_int8),
    ):
        if nodes:
            parts.append(section(title, *_node_list(f"{count_of(len(nodes), 'node')} {why}.", nodes, reveal)))
    return parts


def _candidates_section(record: EngineRecord) -> Part:
    """In each column of bars, shorter is better."""
    candidates = record.candidates
    tops = [max(value or 0 for value in values) for values in zip(*map(_measures, candidates), strict=True)]
    table = grid([[None, label("Verdict", "muted")]])
    table.setColumnStretch(1, 0)
    for position, title in enumerate(("GPU time", "Answers changed", "Size"), 1):
        table.addWidget(label(title, "muted"), 0, 2 * position, 1, 2)
        table.setColumnStretch(2 * position + 1, 1)
    for index, candidate in enumerate(candidates):
        name, status, time, size, accuracy = candidate.cells()
        is_kept = candidate.precision is record.precision and candidate.status is not Status.WRONG
        tone = VERDICT_WORDS[candidate.status][1]
        kept = [label("kept", "badge-good")] * is_kept
        cells: list[QWidget | None] = [frame(row(label(name, "strong"), *kept, STRETCH), margin=0), label(status, tone)]
        changed = "" if candidate.changed is None else f"{candidate.changed:.2%}"
        for text, value, top in zip((time, changed, size), _measures(candidate), tops, strict=True):
            ink = "good" if is_kept else "bad" if tone == "bad" else "faint"
            cells += [label(text or "–"), None if value is None else Bar(value, top, ink)]
        for position, cell in enumerate(cells):
            if cell:
                table.addWidget(cell, 1 + 2 * index, position)
        table.addWidget(Line(accuracy, "muted"), 2 + 2 * index, 1, 1, len(cells) - 1)
    return section("The fastest that is accurate enough is kept", table)


def _measures(candidate: Candidate) -> tuple[float | None, ...]:
    return candidate.median_ms, candidate.changed, candidate.engine_bytes


def _node_list(reason: str, nodes: Sequence[str], reveal: Reveal | None) -> list[Part]:
    if not reveal:
        return [paragraph(reason, "muted"), paragraph(some_of(nodes, 30))]
    links = []
    for node in nodes[:_MOST_LINKS]:
        links.append(link := button("", functools.partial(reveal, [node]), "link"))
        link.setText(menu_text(link.fontMetrics().elidedText(node, Qt.TextElideMode.ElideMiddle, 140)))
        link.setToolTip(tooltip(node))
    rows = [row(*links[start : start + _LINKS_IN_A_ROW], STRETCH) for start in range(0, len(links), _LINKS_IN_A_ROW)]
    return [row(Line(reason, "muted"), button("Show all in the model", lambda: reveal(nodes), "small"), STRETCH), *rows]
