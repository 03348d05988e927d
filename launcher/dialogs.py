"""Dialogs for a start with no terminal. Qt may be what is missing, so the desktop's own tools go first."""

import contextlib
import os
import shutil
import subprocess
import sys
from typing import Iterator, List, Optional

from launcher import steps

_TITLE = "Enginesmith"
_WAIT = "Preparing Enginesmith. This happens once, and can take several minutes."
_QT_DIALOG = (
    "import sys; del sys.path[0]; from PySide6 import QtCore, QtWidgets as w; app = w.QApplication([]);"
    "box = w.QMessageBox(w.QMessageBox.Critical, *sys.argv[1:]); box.setTextFormat(QtCore.Qt.PlainText); box.exec()"
)


def has_display() -> bool:
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def report_failure(problem: str) -> None:
    """The dialog outlives this process, so that a script is never kept waiting for a click."""
    steps.say(problem)
    text = "Enginesmith could not start.\n\n" + problem
    _open(
        ["zenity", "--error", "--title", _TITLE, "--width=560", "--no-markup", "--text", text],
        ["xmessage", "-center", "-title", _TITLE, text],
        [sys.executable, "-c", _QT_DIALOG, _TITLE, text],
        stdin=subprocess.DEVNULL,
    )


@contextlib.contextmanager
def showing_steps() -> Iterator[None]:
    """Keeps a dialog up that names each step of the set-up."""
    dialog = _open(
        ["zenity", "--progress", "--pulsate", "--no-cancel", "--auto-close", "--title", _TITLE, "--text", _WAIT],
        ["xmessage", "-center", "-title", _TITLE, "-buttons", "Hide", _WAIT],
        stdin=subprocess.PIPE,
    )

    def show(title: str) -> None:
        if dialog and dialog.stdin:
            with contextlib.suppress(OSError):  # the user may have closed it
                dialog.stdin.write("#{}\\n\\n{}...\n".format(_WAIT, title).encode())

    steps.watchers.append(show)
    try:
        yield
    finally:
        steps.watchers.remove(show)
        if dialog:
            dialog.terminate()
            dialog.communicate()


def _open(*commands: List[str], stdin: int) -> "Optional[subprocess.Popen[bytes]]":
    """Starts the first that is installed, unless there is a terminal to read or no screen to draw on."""
    command = next((command for command in commands if shutil.which(command[0])), None)
    if not command or os.isatty(2) or not has_display() or os.environ.get("QT_QPA_PLATFORM") == "offscreen":
        return None
    quiet = subprocess.DEVNULL
    environment = dict(os.environ, LC_ALL="C.UTF-8")  # with no locale, zenity rejects any text beyond ASCII
    return subprocess.Popen(
        command, bufsize=0, stdin=stdin, stdout=quiet, stderr=quiet, env=environment, start_new_session=True
    )
