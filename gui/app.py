"""Starts the window."""

import signal
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QSocketNotifier, Qt, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from core import desktop, handover
from core.errors import Failure, MissingRequirement, as_failure
from core.events import LogLine, Severity
from gui.desktop_offer import DesktopOffer
from gui.theme import apply_theme
from gui.window import MainWindow


def run_window(models: Sequence[Path], listener: socket.socket | None, give_up: Callable[[Failure], None]) -> int:
    """Later launches reach the window through `listener`. `give_up` is called if Qt cannot start."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # jobs end by themselves when this process does
    app = _start_qt(give_up)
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
    if desktop.should_offer():
        window.statusBar().addWidget(DesktopOffer(window.announce))  # messages cover it while they last
    if listener:
        notifier = QSocketNotifier(listener.fileno(), QSocketNotifier.Type.Read, window)
        notifier.activated.connect(lambda: _take_files(listener, window))
    window.show()
    if models:
        window.open_models(models)
    return app.exec()


def _start_qt(give_up: Callable[[Failure], None]) -> QApplication:
    warnings: list[str] = []

    def on_message(kind: QtMsgType, context: object, text: str) -> None:
        if kind == QtMsgType.QtFatalMsg:  # Qt aborts next, and its first warning says why
            cause = f"Qt cannot open a window: {(warnings or [text])[0].rstrip('.')}."
            give_up(MissingRequirement(cause, "Check DISPLAY and QT_QPA_PLATFORM, or use: enginesmith convert MODEL"))
        warnings.append(text)

    qInstallMessageHandler(on_message)
    app = QApplication(sys.argv[:1])
    qInstallMessageHandler(None)
    return app


def _take_files(listener: socket.socket, window: MainWindow) -> None:
    if (paths := handover.receive(listener)) is None:
        return
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.raise_()
    window.activateWindow()
    if paths:
        window.open_models(paths)
