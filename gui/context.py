"""What the window and its pages share."""

import contextlib
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QByteArray, QObject, Qt, Signal
from PySide6.QtWidgets import QSplitter, QWidget

from core.errors import Failure
from core.stored.layout import Layout, change_layout, read_layout
from gui.job_slot import JobSlot

if TYPE_CHECKING:
    from core.engine.toolchain import Toolchain

_LOOKING = "Looking for TensorRT…"


class Context(QObject):
    """Pages ask the window for things through these signals, and so need not know it."""

    announced = Signal(str)
    device_changed = Signal()  # `host`, `toolchain` or `device_problem`
    history_changed = Signal()
    settings_changed = Signal(object, object)  # a model and its settings, which its tab and the queue share
    files_wanted = Signal()
    model_wanted = Signal(object, object)  # a path, and its settings or None
    page_wanted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.host: str | None = None
        self.toolchain: Toolchain | None = None
        self.device_activity, self.device_problem = _LOOKING, ""  # why there is no toolchain
        self.layout, self.layout_problem = read_layout()
        self._probe = JobSlot(self)
        self._saver: threading.Thread | None = None

    @property
    def lacks_pycuda(self) -> bool:
        """Whether the device is a board on which it could be built."""
        return bool(self.toolchain and self.toolchain.host and self.toolchain.pycuda_problem)

    def use_device(self, host: str | None) -> None:
        self.host = host
        self._find_toolchain("core.engine.client:probe_toolchain", f"Connecting to {host}…" if host else _LOOKING)

    def build_pycuda(self) -> None:
        self._find_toolchain("core.remote.pycuda:build_pycuda", f"Building PyCUDA on {self.host}; it takes minutes…")

    def remember(self, change: Callable[[Layout], None]) -> None:
        """Saves in the background, since an SD card can take long while an engine is written to it."""
        change(self.layout)
        earlier = self._saver

        def save() -> None:
            if earlier:
                earlier.join()
            with contextlib.suppress(OSError):
                change_layout(change)

        self._saver = threading.Thread(target=save)
        self._saver.start()

    def finish_saving(self) -> None:
        if self._saver:
            self._saver.join()

    def splitter(self, name: str, orientation: Qt.Orientation, parts: dict[QWidget, int]) -> QSplitter:
        """Of widgets with their usual sizes. It starts as the last of that name was left."""
        splitter = QSplitter(orientation)
        splitter.setObjectName(name)
        for widget in parts:
            splitter.addWidget(widget)
        splitter.setSizes(list(parts.values()))
        splitter.restoreState(from_text(self.layout.splitters.get(name, "")))
        splitter.setHandleWidth(8)
        splitter.setChildrenCollapsible(False)
        splitter.splitterMoved.connect(lambda: self.layout.splitters.update({name: to_text(splitter.saveState())}))
        return splitter

    def _find_toolchain(self, task: str, activity: str) -> None:
        from core.job import Job  # after the window's first paint
        from core.settings import Settings

        self.toolchain, self.device_activity, self.device_problem = None, activity, ""
        self._probe.start(Job(task, Settings(host=self.host)), self._on_probe_end)
        self.device_changed.emit()

    def _on_probe_end(self, outcome: Any) -> None:
        if isinstance(outcome, Failure):
            self.device_problem = str(outcome)
        else:
            self.toolchain = outcome
        self.device_changed.emit()


def to_text(state: QByteArray) -> str:
    return bytes(state.toBase64().data()).decode()


def from_text(text: str) -> QByteArray:
    return QByteArray.fromBase64(text.encode(errors="replace"))
