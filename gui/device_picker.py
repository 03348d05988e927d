"""Where engines are built and run: this machine, or a board over SSH."""

from PySide6.QtWidgets import QComboBox, QInputDialog, QWidget

from core.batch.outcomes import device_name
from core.remote.hosts import known_hosts
from core.stored.layout import Layout
from gui.context import Context
from gui.widgets import Line, furnish, label, row, set_role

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
        furnish(self, layout := row(self.machine, label("·  Device", "muted"), self.box), margin=0)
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
        waiting = f"Connecting to {context.host}…" if context.host else "Looking for TensorRT…"
        found = f"{toolchain.gpu.name if toolchain.gpu else 'No NVIDIA GPU'} · {toolchain.name}" if toolchain else ""
        self.machine.setText(context.device_problem or found or waiting)
        set_role(self.machine, "bad" if context.device_problem else "muted")

    def _on_choice(self) -> None:
        """Choosing the same one again tries a board that was switched off."""
        host = self.box.currentData()
        if host is None and not (host := ask_for_host(self, self._context)):
            self._refresh()
        else:
            self._context.use_device(host or None)


def devices(context: Context) -> list[str | None]:
    return list(dict.fromkeys([None, *known_hosts(), *context.layout.hosts, context.host]))


def ask_for_host(parent: QWidget, context: Context) -> str:
    text, agreed = QInputDialog.getText(parent, "Another board", "Its name as you give it to ssh, such as jetson@orin:")
    host = text.strip().removeprefix("ssh ").strip() if agreed else ""
    if host.startswith("-") or len(host.split()) > 1:
        context.announced.emit(f"'{host}' is not a host. Put a port or other options in ~/.ssh/config.")
        return ""

    def add(layout: Layout) -> None:
        layout.hosts = tuple(dict.fromkeys((host, *layout.hosts)))[:10]

    if host:
        context.remember(add)
    return host
