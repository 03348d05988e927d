"""Where engines are built and run: this machine, or a board over SSH."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QComboBox, QInputDialog, QMessageBox, QWidget

from core.batch.devices import device_name
from core.errors import UsageError
from core.remote.hosts import check_host, known_hosts
from core.stored.layout import Layout
from gui.context import Context
from gui.widgets import Line, button, furnish, label, row, set_role, tooltip

if TYPE_CHECKING:
    from core.engine.toolchain import Toolchain

ANOTHER = "Another board…"


class DevicePicker(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.box = QComboBox()
        self.box.setAccessibleName("Device")
        self.box.setProperty("role", "small")
        self.box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.box.setMaximumWidth(220)
        self.box.activated.connect(self._on_choice)
        self.machine = Line(role="muted")
        self.machine.setMaximumWidth(620)
        self.pycuda_button = button("Build PyCUDA…", lambda: offer_pycuda(self, context), "link")
        furnish(self, layout := row(self.machine, self.pycuda_button, label("·  Device", "muted"), self.box), margin=0)
        layout.setContentsMargins(0, 2, 10, 0)
        context.device_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        context, toolchain = self._context, self._context.toolchain
        self.box.clear()
        for host in devices(context):
            self.box.addItem(device_name(host), host or "")
        self.box.setCurrentIndex(self.box.findData(context.host or ""))
        self.box.addItem(ANOTHER)
        self.machine.setText(_describe(toolchain) if toolchain else context.device_problem or context.device_activity)
        if toolchain:
            self.machine.setToolTip(tooltip(toolchain.machine_summary))
        set_role(self.machine, "bad" if context.device_problem else "muted")
        self.pycuda_button.setVisible(context.lacks_pycuda)

    def _on_choice(self) -> None:
        """Choosing the same one again tries a board that was switched off."""
        host = self.box.currentData()
        if host is None and not (host := ask_for_host(self, self._context)):
            self._refresh()
        else:
            self._context.use_device(host or None)


def offer_pycuda(parent: QWidget, context: Context) -> None:
    from core.remote.pycuda import pycuda_offer

    question = context.toolchain and pycuda_offer(context.toolchain)
    if question and QMessageBox.question(parent, "Enginesmith", question) == QMessageBox.StandardButton.Yes:
        context.build_pycuda()


def _describe(toolchain: "Toolchain") -> str:
    board, gpu = toolchain.board, toolchain.gpu.name if toolchain.gpu else "No NVIDIA GPU"
    return " · ".join(filter(None, (board.model if board.is_jetson else gpu, board.power_mode, toolchain.name)))


def devices(context: Context) -> list[str | None]:
    return list(dict.fromkeys([None, *known_hosts(), *context.layout.hosts, context.host]))


def ask_for_host(parent: QWidget, context: Context) -> str:
    text, agreed = QInputDialog.getText(parent, "Another board", "Its name as you give it to ssh, such as jetson@orin:")
    host = text.strip().removeprefix("ssh ").strip() if agreed else ""

    def add(layout: Layout) -> None:
        layout.hosts = tuple(dict.fromkeys((host, *layout.hosts)))[:10]

    try:
        if host and check_host(host):
            context.remember(add)
    except UsageError as error:
        context.announced.emit(str(error))
        return ""
    return host
