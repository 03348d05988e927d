"""Desktop notifications."""

import html
import json

from PySide6.QtCore import QProcess
from PySide6.QtWidgets import QApplication, QWidget

_SERVICE = "org.freedesktop.Notifications"


def notify(widget: QWidget, title: str, text: str) -> None:
    """Through GLib's gdbus, which every Ubuntu desktop has; PySide cannot send the unsigned number that this takes."""
    QApplication.alert(widget.window())
    texts = (json.dumps(part, ensure_ascii=False) for part in (title, html.escape(text, quote=False)))
    values = ["'Enginesmith'", "uint32 0", "'enginesmith'", *texts, "@as []", "@a{sv} {}", "int32 -1"]
    call = ["call", "--session", "-d", _SERVICE, "-o", "/org/freedesktop/Notifications", "-m", f"{_SERVICE}.Notify"]
    process = QProcess()
    process.setProgram("gdbus")
    process.setArguments([*call, *values])
    process.setStandardOutputFile(QProcess.nullDevice())
    process.setStandardErrorFile(QProcess.nullDevice())
    process.startDetached()
