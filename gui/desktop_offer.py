"""Offers, in the status bar, to add Enginesmith to the desktop. It stays until it is answered, and blocks nothing."""

import contextlib
from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QFrame

from core import desktop
from core.errors import Failure
from gui.job_slot import JobSlot
from gui.widgets import button, furnish, label, row


class DesktopOffer(QFrame):
    def __init__(self, announce: Callable[[str], None]) -> None:
        super().__init__()
        self._announce = announce
        self._jobs = JobSlot(self)
        self.add_button = button("Add", self._add, "link")
        self.decline_button = button("No thanks", self._decline, "link")
        question = label("Add Enginesmith to your menu and desktop?", "muted")
        furnish(self, row(question, self.add_button, self.decline_button, spacing=4), margin=0)
        self.setContentsMargins(8, 0, 0, 0)

    def _add(self) -> None:
        from core.job import Job  # which the first paint need not wait for

        self.setEnabled(False)
        self._jobs.start(Job("core.desktop:install"), self._on_end)

    def _decline(self) -> None:
        self.hide()
        self._announce("To add it later, run: enginesmith install-desktop")
        with contextlib.suppress(OSError):  # then it is only asked again
            desktop.stop_offering()

    def _on_end(self, outcome: Any) -> None:
        self.hide()
        self._announce(str(outcome) if isinstance(outcome, Failure) else " ".join(outcome.notes))
