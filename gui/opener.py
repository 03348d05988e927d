"""Sends each file or folder that the user gives to where it belongs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from core.batch.finding import find_models, is_plain_folder
from core.batch.jobs import LocalJob
from core.errors import Failure
from gui.job_slot import JobSlot
from gui.pages.kinds import page_kind
from gui.pages.queue_page import QueuePage

if TYPE_CHECKING:
    from gui.window import MainWindow


class Opener:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window

    def open(self, given: Sequence[Path]) -> None:
        window = self._window
        paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in given))
        folders, models = [], []
        for path in paths:
            if is_plain_folder(path):
                folders.append(path)
            elif make_page := page_kind(path):
                window.show_page(make_page(window.context, path))
            else:
                models.append(path)
        if folders:
            search = JobSlot(window)

            def found(outcome: Any) -> None:
                search.deleteLater()
                self._open_folders(outcome, models)

            search.start(LocalJob(find_models, folders), found)
        else:
            self._open_models(models)
        if existing := [path for path in paths if os.path.exists(path)]:
            window.context.remember(lambda layout: layout.add_recent(*existing))

    def _open_folders(self, found: dict[Path, list[Path]] | Failure, models: list[Path]) -> None:
        window = self._window
        if isinstance(found, Failure):
            window.announce(str(found))
            found = {}
        self._open_models([*models, *(model for held in found.values() for model in held)])
        for folder in [folder for folder, held in found.items() if not held][:1]:
            if window.workspace:
                window.workspace.change_settings(samples=folder)
                window.announce(f"{folder.name} is now the samples folder of {window.workspace.title}.")
            else:
                window.announce(f"There are no models in {folder.name}. To use it for samples, open a model first.")

    def _open_models(self, models: Sequence[Path]) -> None:
        window = self._window
        if len(models) == 1 and not isinstance(window.page, QueuePage):
            window.open_model(models[0])
        elif models and (page := window.show_queue()):
            page.add(models)
