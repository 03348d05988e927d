"""What is wrong with a model and what will be done about it, with a switch for each repair."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QCheckBox, QFrame

from core.repair.findings import Action, Blocker, Diagnosis, Finding
from core.units import count_of, some_of
from gui.widgets import STRETCH, Line, Part, button, column, furnish, grid, label, paragraph, row, section, warning

Reveal = Callable[[Sequence[str]], None]
Switch = Callable[[str, bool], None]
Compare = Callable[[str], None]  # shows the graph before and after the repair with this code


class Card(QFrame):
    """A click anywhere on it selects its nodes in the tree."""

    def __init__(self, nodes: Sequence[str], reveal: Reveal, role: str, heading: Sequence[Part], *lines: Part) -> None:
        super().__init__()
        self._on_click = lambda: reveal(nodes)
        shown = label(f"{count_of(len(nodes), 'node')} ›" if nodes else "", "active")
        furnish(self, column(top := row(*heading, shown), *lines, spacing=2), role, 8)
        top.setStretch(0, len(heading) == 1)
        if nodes:
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._on_click()


def findings_section(
    diagnosis: Diagnosis | None, reveal: Reveal, switch: Switch, tools: Sequence[Part], compare: Compare | None = None
) -> Part:
    header = row(label("Repairs for", "section"), *tools)
    if diagnosis is None:
        return header
    cards = [_blocker_card(blocker, reveal) for blocker in diagnosis.blockers]
    cards += [_finding_card(finding, reveal, switch, compare) for finding in diagnosis.findings]
    footer = diagnosis.comparison if cards else f"None are needed for {diagnosis.target}."
    return column(header, *cards, *[paragraph(footer, "muted")] * bool(footer), spacing=6)


def repairs_summary(diagnosis: Diagnosis) -> list[Part]:
    rows = [[label(found.code, "muted"), label(found.action.value), Line(found.title)] for found in diagnosis.findings]
    return [section("Repairs", grid(rows))] if rows else []


def interface_changes(diagnosis: Diagnosis) -> list[Part]:
    return [warning(f"Changed interface: {change}") for change in diagnosis.interface_changes]


def _finding_card(finding: Finding, reveal: Reveal, switch: Switch, compare: Compare | None) -> Card:
    box = QCheckBox(finding.title)
    box.setProperty("role", "strong")
    box.setChecked(finding.action is Action.REPAIRED)
    box.setEnabled(finding.action is not Action.UNDONE)
    box.clicked.connect(lambda: switch(finding.code, box.isChecked()))
    outcome = {
        Action.REPAIRED: _text(finding.remedy),
        Action.SKIPPED: _text("Switched off, so the model goes to TensorRT with this fault.", "warning"),
        Action.UNDONE: _text(f"Undone. {finding.detail}", "bad"),
    }[finding.action]
    changes = [_text(f"⚠ Changed interface: {change}", "warning") for change in finding.interface_changes]
    heading: list[Part] = [box, label(finding.code, "muted"), STRETCH]
    if compare and finding.action is Action.REPAIRED:
        heading.append(button("Before and after", lambda: compare(finding.code), "small"))
    return Card(
        finding.nodes,
        reveal,
        "tile",
        heading,
        _text(finding.problem, "muted"),
        outcome,
        *changes,
    )


def _blocker_card(blocker: Blocker, reveal: Reveal) -> Card:
    where = [Line(some_of(blocker.nodes), "muted")] * bool(blocker.nodes)
    return Card(
        blocker.nodes,
        reveal,
        "banner-bad",
        [_text(blocker.problem, "strong")],
        *where,
        _text(f"{blocker.fault} {blocker.next_step}"),
    )


def _text(text: str, role: str = "") -> Part:
    widget = paragraph(text, role)
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)  # or it would swallow the card's clicks
    return widget
