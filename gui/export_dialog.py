"""Writes what a program or server needs to run an engine."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QWidget

from core.errors import Failure
from core.export.kinds import KINDS
from core.job import Job
from core.units import count_of, some_of
from gui.job_slot import JobSlot
from gui.pages.page import Panel
from gui.report_views import failure_banner
from gui.settings.fields import PathField, form
from gui.widgets import STRETCH, banner, button, choice, column, furnish, paragraph, row


class ExportDialog(QDialog):
    def __init__(self, parent: QWidget, engine: Path) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Export {engine.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._engine = engine
        self.outcome: Any = None
        self.jobs = JobSlot(self)
        self.kind = choice({meaning: name for name, meaning in KINDS.items()}, None)
        self.folder = PathField(engine, "folder", "Export into")
        self.labels = PathField(engine, "file", "Class names", "The model's own, if it has any")
        self.panel = Panel()
        self.export_button = button("Export", self.export, "primary")
        self.export_button.setDefault(True)
        fields = form({"Export as": self.kind, "Into the folder": self.folder, "Class names": self.labels})
        buttons = row(STRETCH, button("Close", self.reject), self.export_button)
        furnish(self, column(fields, self.panel, buttons, spacing=12), margin=18)
        self.panel.hide()
        self.resize(680, 0)
        self.kind.currentIndexChanged.connect(self._name_folder)
        self.finished.connect(self.jobs.stop)
        self._name_folder()

    def export(self) -> None:
        folder = self.folder.path or Path(self.folder.field.placeholderText())
        job = Job("core.export.export:export_engine", self._engine, self.kind.currentData(), folder, self.labels.path)
        self.outcome = None
        self.export_button.setEnabled(False)
        self.panel.present(paragraph("Exporting…", "muted"))
        self.panel.show()
        self.resize(self.width(), max(self.height(), 380))
        self.jobs.start(job, lambda outcome: self._show(outcome, folder))

    def _name_folder(self) -> None:
        self.folder.field.setPlaceholderText(
            str(self._engine.parent / f"{self._engine.stem}-{self.kind.currentData()}")
        )

    def _show(self, outcome: Any, folder: Path) -> None:
        self.outcome = outcome
        self.export_button.setEnabled(True)
        if isinstance(outcome, Failure):
            self.panel.present(failure_banner(outcome, "Nothing was exported", None))
        else:
            show = button("Show folder", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(folder)), "small")
            names = paragraph(some_of([file.name for file in outcome.files], 8), "strong")
            heading = f"Exported {count_of(len(outcome.files), 'file')}"
            self.panel.present(banner("good", heading, names, *map(paragraph, outcome.notes), row(show, STRETCH)))
        if layout := self.panel.widget().layout():
            layout.setContentsMargins(0, 0, 0, 0)
