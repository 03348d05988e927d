"""The page for a log from elsewhere."""

from pathlib import Path
from typing import Any

from core.errors import Failure
from core.logs.lines import read_file, read_text
from gui.context import Context
from gui.log_pane import LogPane
from gui.pages.page import Page
from gui.widgets import button, set_role


class LogPage(Page):
    def __init__(self, context: Context, source: Path | str) -> None:
        """From a file, or from pasted text."""
        path = source if isinstance(source, Path) else None
        super().__init__(context, path.name if path else "Pasted log", path)
        self._source = source
        self.is_reading = False
        self.log_pane = LogPane()
        self.log_pane.enlarge_button.hide()
        self.open_button = button("Open the model…", context.files_wanted.emit, "primary")
        self.open_button.setToolTip("Enginesmith checks the model, repairs it and builds its engine")
        self.lay_out([self.open_button], self.log_pane)
        self.log_pane.announced.connect(context.announced)
        self.log_pane.model.read_failed.connect(self._refuse)
        self.log_pane.model.advanced.connect(self._on_advance)

    @property
    def key(self) -> Any:
        return type(self), self._source

    def load(self) -> None:
        self.is_reading = True
        self._say("Reading…", "muted")
        self.log_pane.clear()
        self.log_pane.read(read_file(self._source) if isinstance(self._source, Path) else read_text(self._source))

    def _refuse(self, failure: Failure) -> None:
        self.is_reading = False
        self._say(str(failure), "bad")

    def _on_advance(self) -> None:
        pane = self.log_pane
        if self.is_reading and not pane.model.is_busy:
            self.is_reading, has_failed = False, pane.model.log.issues.root is not None
            self._say(pane.model.log.summary, "bad" if has_failed else "good")
            if has_failed:
                pane.pages.setCurrentWidget(pane.problems)

    def _say(self, text: str, role: str) -> None:
        self.subtitle.setText(text)
        set_role(self.subtitle, role)
