"""Starts the window."""

import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from PySide6.QtWidgets import QApplication

from core.errors import as_failure
from core.events import LogLine, Severity
from gui.theme import apply_theme
from gui.window import MainWindow


def run_window(models: Sequence[Path]) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # jobs end by themselves when this process does
    app = QApplication(sys.argv[:1])
    app.setApplicationName("Enginesmith")
    app.setDesktopFileName("enginesmith")
    apply_theme()
    window = MainWindow()

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        window.announce(str(as_failure(error)))
        if window.workspace:
            window.workspace.log_pane.append([LogLine(Severity.VERBOSE, "".join(traceback.format_exception(error)))])

    sys.excepthook = report
    app.aboutToQuit.connect(window.stop_jobs)
    window.show()
    if models:
        window.open_models(models)
    return app.exec()
