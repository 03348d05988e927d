"""Imports the pages while the empty window waits, so that the first drop does not stall it."""

import importlib

from PySide6.QtCore import QObject, QTimer

# Each brings a part of what those after it need, in a step short enough not to be felt.
_STEPS = (
    "core.record",
    "core.batch.jobs",
    "gui.log_pane",
    "gui.model_pane",
    "gui.settings_dialog",
    "gui.result_view",
    "gui.workspace",
    "gui.opener",
)


def preload_pages(owner: QObject, steps: tuple[str, ...] = _STEPS) -> None:
    def step() -> None:
        importlib.import_module(steps[0])
        preload_pages(owner, steps[1:])

    if steps:
        QTimer.singleShot(5, owner, step)
