"""The page for an engine file. An engine is executable code, so it is loaded only to verify or profile it."""

import json
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox

from core.batch.jobs import MachineJob
from core.batch.outcomes import VERDICT_WORDS
from core.engine.portability import model_of, reasons_not_to_load, settings_to_rebuild
from core.engine.summary import EngineSummary
from core.errors import Failure
from core.events import Stage
from core.job import Job
from core.model.tensors import TensorSpec
from core.results import Conversion, Profile
from core.settings import Settings
from core.units import format_bytes
from core.verify.verdict import Verdict
from gui import report_views
from gui.context import Context
from gui.export_dialog import ExportDialog
from gui.menus import MODEL_FILTER
from gui.pages.job_page import JobPage
from gui.pages.page import Panel
from gui.profile_view import ProfileView, headline_tiles
from gui.report_views import MOST_ROWS
from gui.result_view import accuracy_sections, built_at, result_sections
from gui.widgets import STRETCH, Line, Part, banner, button, grid, label, paragraph, row, section, warning


class EnginePage(JobPage):
    path: Path

    def __init__(self, context: Context, path: Path) -> None:
        super().__init__(context, path.name, path)
        self.summary: EngineSummary | None = None
        self.facts = Panel()
        self.export_button = button("Export…", self.export)
        self.rebuild_button = button("Rebuild…", self.rebuild)
        self.verify_button = button("Verify", self.verify)
        self.profile_button = button("Profile", self.profile)
        self._buttons = [self.export_button, self.rebuild_button, self.verify_button, self.profile_button]
        parts = {self.facts.on_card(): 390, self.panel_over_log(): 860}
        self.lay_out([*self._buttons, self.cancel_button], context.splitter("model", Qt.Orientation.Horizontal, parts))
        self.log_pane.hide()  # until something is run
        self.update_buttons()
        context.device_changed.connect(self._follow_device)

    def load(self) -> None:
        if not self.is_busy:
            self.summary = None
            self.start(Job("core.engine.portability:read_engine", self.path), ())

    def export(self) -> None:
        if self.export_button.isEnabled():
            ExportDialog(self, self.path).open()

    def verify(self) -> None:
        if self.summary and self.verify_button.isEnabled():
            is_known = model_of(self.summary) is not None
            if is_known or (model := self._ask_for_model()):
                self._run("verify_engine", Stage.VERIFY, None if is_known else model)

    def profile(self) -> None:
        if self.profile_button.isEnabled():
            self._run("profile_engine", Stage.PROFILE)

    def rebuild(self) -> None:
        """Opens its model with the settings that it was built with."""
        if self.summary and (model := model_of(self.summary) or self._ask_for_model()):
            record = self.summary.record
            self.context.model_wanted.emit(model, record and settings_to_rebuild(record, self.context.toolchain))

    def show_outcome(self) -> None:
        outcome = self.outcome
        if isinstance(outcome, EngineSummary):
            self.summary = outcome
            self.subtitle.setText(f"{format_bytes(outcome.size_bytes)} · built by {outcome.built_by}")
            self.facts.present(*_facts(outcome))
            recorded = result_sections(Conversion(self.path, outcome.record)) if outcome.record else []
            heading = [label("What its record says", "section")] * bool(recorded)
            self.panel.present(self._loading_banner(outcome), *heading, *recorded)
        elif isinstance(outcome, Verdict):
            state, tone = VERDICT_WORDS[outcome.status]
            self.panel.present(banner(tone, state, paragraph(outcome.reason)), *accuracy_sections(outcome))
        elif isinstance(outcome, Profile):
            self.panel.present(
                label("Timed just now", "heading"),
                headline_tiles(outcome.timings),
                ProfileView(outcome, self.path, None),
                *report_views.shapes_section(outcome.ranges, None),
            )
        elif isinstance(outcome, Failure):
            heading_text = "That did not work" if self.summary else "This file cannot be used"
            loading = [self._loading_banner(self.summary)] if self.summary else []
            self.panel.present(report_views.failure_banner(outcome, heading_text, None), *loading)

    def update_buttons(self) -> None:
        super().update_buttons()
        toolchain = self.context.toolchain
        for widget in self._buttons:
            can_run = widget in (self.export_button, self.rebuild_button) or (toolchain and not toolchain.cannot_run)
            widget.setEnabled(bool(self.summary and can_run and not self.is_busy))

    def _loading_banner(self, summary: EngineSummary) -> Part:
        context, toolchain = self.context, self.context.toolchain
        where = f"on {context.host}" if context.host else "here"
        if not toolchain:
            return banner("neutral", "Not loaded", paragraph(context.device_problem or context.device_activity))
        lacking = [paragraph(toolchain.cannot_run)] if toolchain.cannot_run else []
        if reasons := reasons_not_to_load(summary, toolchain):
            rebuild = row(button("Rebuild…", self.rebuild, "primary"), STRETCH)
            return banner("bad", f"This engine will not load {where}", *map(paragraph, reasons), *lacking, rebuild)
        if lacking:
            return banner("warning", f"Engines cannot run {where}", *lacking)
        caution = "An engine is executable code. Verify and Profile run it, so use them only on one that you trust."
        return banner("neutral", "Not loaded", paragraph(caution))

    def _run(self, task: str, stage: Stage, *arguments: object) -> None:
        record = self.summary.record if self.summary else None
        plugins = record.settings.plugins if record else ()
        if not plugins or self._may_load(plugins):
            settings = Settings(host=self.context.host, plugins=plugins)
            self.log_pane.show()
            self.start(MachineJob(settings.host, f"core.engine_tasks:{task}", self.path, *arguments, settings), [stage])

    def _may_load(self, plugins: Sequence[Path]) -> bool:
        answers = QMessageBox.StandardButton
        text = "\n".join(
            ["Its record names these plugin libraries, which are programs. Load them?\n", *map(str, plugins)]
        )
        box = QMessageBox(QMessageBox.Icon.Question, "Enginesmith", text, answers.Yes | answers.No, self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(answers.No)
        return box.exec() == answers.Yes

    def _ask_for_model(self) -> Path | None:
        title = f"Choose the model that {self.path.name} was built from"
        name, _ = QFileDialog.getOpenFileName(self, title, str(self.path.parent), MODEL_FILTER)
        return Path(name) if name else None

    def _follow_device(self) -> None:
        if isinstance(self.outcome, EngineSummary):
            self.show_outcome()
        self.update_buttons()


def _facts(summary: EngineSummary) -> list[Part]:
    record = summary.record
    facts = {"Built by": summary.built_by, "Size": format_bytes(summary.size_bytes)}
    parts: list[Part] = []
    if record:
        facts |= {
            "GPU": record.gpu.name if record.gpu else "none",
            "Precision": record.precision.label,
            "Built": built_at(record),
            "Model": str(record.model.path),
            "Plugins": ", ".join(map(str, record.settings.plugins)),
        }
        parts += [_tensors("Inputs", record.inputs), _tensors("Outputs", record.outputs)]
    elif summary.record_problem:
        parts.append(warning(f"Its record is not used. {summary.record_problem}"))
    else:
        parts.append(
            paragraph("It has no record beside it, so only TensorRT can tell its inputs and outputs.", "muted")
        )
    if summary.wrapper:
        texts = {key: item if isinstance(item, str) else json.dumps(item) for key, item in summary.wrapper.items()}
        hint = paragraph("Only Ultralytics loads it like this. For other programs, export it as plain.", "muted")
        parts.append(section("Ultralytics' header", _table(texts), hint))
    return [section("Engine", _table(facts)), *parts]


def _tensors(title: str, specs: Sequence[TensorSpec]) -> Part:
    return section(title, grid([[Line(spec.name), Line(spec.type_text, "muted")] for spec in specs[:MOST_ROWS]]))


def _table(facts: dict[str, str]) -> Part:
    rows = [[Line(key[:40], "muted"), Line(text[:500])] for key, text in facts.items() if text]
    return grid(rows[:MOST_ROWS])
