"""The main window: menus, dropping files, the status bar, and a tab for each model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from PySide6.QtCore import QMimeData, QTimer
from PySide6.QtGui import QActionGroup, QCloseEvent, QDragEnterEvent, QDragLeaveEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QFileDialog, QMainWindow, QMessageBox, QStackedWidget, QTabWidget

from core.engine.toolchain import Toolchain
from core.folders import copy_of_example
from core.job import Job
from core.settings import Settings
from gui.drop_area import DropArea
from gui.theme import app_icon, apply_theme
from gui.widgets import Line, column, frame, set_role
from gui.worker import Worker

if TYPE_CHECKING:
    from gui.workspace import Workspace

_MESSAGE_MS = 6000
_MOST_TABS = 24


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Enginesmith")
        self.setWindowIcon(app_icon())
        self.setAcceptDrops(True)
        self.resize(1280, 720)
        self.toolchain: Toolchain | None = None
        self.drop_area = DropArea(self.ask_for_models, self.open_example)
        self.tabs = QTabWidget()
        self.tabs.setTabBarAutoHide(True)
        self.tabs.setTabsClosable(True)
        self.tabs.tabCloseRequested.connect(self._close_tab)
        self.tabs.currentChanged.connect(self._on_tab_change)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.drop_area)
        self._pages.addWidget(self.tabs)
        self.setCentralWidget(frame(column(self._pages), margin=12))
        self.machine = Line("Looking for TensorRT…", "muted")
        self.machine.setContentsMargins(0, 2, 12, 2)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().addPermanentWidget(self.machine)
        self._make_menus()

        self._probe: Worker | None = Worker(Job("core.engine.client:probe_toolchain", Settings()), self)
        self._probe.ended.connect(self._on_probe_end)
        QTimer.singleShot(0, self._probe, self._probe.begin)  # once the window is up

    @property
    def workspace(self) -> "Workspace | None":
        return cast("Workspace | None", self.tabs.currentWidget())

    @property
    def workspaces(self) -> "list[Workspace]":
        return [cast("Workspace", self.tabs.widget(index)) for index in range(self.tabs.count())]

    def open_models(self, paths: Sequence[Path]) -> None:
        """Each gets a tab, and is read when its tab is first shown."""
        from gui.workspace import Workspace  # not needed for the window to appear

        if len(paths) + self.tabs.count() > _MOST_TABS:
            self.announce(f"At most {_MOST_TABS} models can be open. For more, use enginesmith convert.")
            return
        opened = []
        for path in dict.fromkeys(path.absolute() for path in paths):
            workspace = next((known for known in self.workspaces if known.path == path), None)
            if workspace is None:
                workspace = Workspace(path, self.toolchain, self.ask_for_models)
                workspace.log_pane.announced.connect(self.announce)
                workspace.job_ended.connect(self._call_attention)
                self.tabs.addTab(workspace, path.name.replace("&", "&&"))
            elif not workspace.is_busy:
                workspace.survey()  # the file may have changed
            opened.append(workspace)
        if opened:
            self.tabs.setCurrentWidget(opened[0])

    def ask_for_models(self) -> None:
        start = str(self.workspace.path.parent) if self.workspace else ""
        names, _ = QFileDialog.getOpenFileNames(
            self, "Open a model", start, "Models (*.onnx *.ONNX *.pb *.h5 *.keras);;All files (*)"
        )
        self.open_models([Path(name) for name in names])

    def open_example(self) -> None:
        self.open_models([copy_of_example()])

    def announce(self, text: str) -> None:
        self.statusBar().showMessage(text, _MESSAGE_MS)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_files(event.mimeData()):
            event.acceptProposedAction()
            self.drop_area.set_hovered(True)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.drop_area.set_hovered(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self.drop_area.set_hovered(False)
        event.acceptProposedAction()
        self.open_models(_dropped_files(event.mimeData()))

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_stop(self.workspaces):
            event.ignore()
            return
        self.stop_jobs()
        event.accept()

    def stop_jobs(self) -> None:
        for workspace in self.workspaces:
            workspace.stop()
        if self._probe:
            self._probe.abandon()
            self._probe = None

    def _make_menus(self) -> None:
        def on_workspace(method: str) -> Callable[[], None]:
            return lambda: getattr(self.workspace, method)() if self.workspace else None

        file, build, view = (self.menuBar().addMenu(title) for title in ("&File", "&Build", "&View"))
        file.addAction("&Open…", QKeySequence.StandardKey.Open, self.ask_for_models)
        file.addAction("Open the &example", self.open_example)
        file.addAction("&Save repaired ONNX…", QKeySequence.StandardKey.Save, on_workspace("ask_to_save_repaired"))
        file.addAction("&Close model", QKeySequence("Ctrl+W"), lambda: self._close_tab(self.tabs.currentIndex()))
        file.addSeparator()
        file.addAction("&Quit", QKeySequence("Ctrl+Q"), self.close)
        build.addAction("&Build engine", QKeySequence("Ctrl+B"), on_workspace("build"))
        build.addAction("&Settings…", QKeySequence("Ctrl+,"), on_workspace("edit_settings"))
        build.addAction("&Cancel", QKeySequence("Ctrl+."), on_workspace("cancel"))
        self._build_menu = build
        build.setEnabled(False)
        themes = QActionGroup(self)
        for title, dark in (("Follow the &desktop", None), ("&Light", False), ("Dar&k", True)):
            action = themes.addAction(title)
            action.triggered.connect(lambda _=False, dark=dark: apply_theme(dark))
            action.setCheckable(True)
            action.setChecked(dark is None)
        view.addActions(themes.actions())

    def _on_probe_end(self, outcome: Any) -> None:
        self._probe = None
        if not isinstance(outcome, Toolchain):
            self.machine.setText(str(outcome))
            set_role(self.machine, "bad")
            return
        self.toolchain = outcome
        self.machine.setText(f"{outcome.gpu.name if outcome.gpu else 'No NVIDIA GPU'} · {outcome.name}")
        for workspace in self.workspaces:
            workspace.set_toolchain(outcome)

    def _on_tab_change(self) -> None:
        workspace = self.workspace
        self._pages.setCurrentWidget(self.tabs if workspace else self.drop_area)
        self._build_menu.setEnabled(workspace is not None)
        self.setWindowTitle(f"{workspace.path.name} – Enginesmith" if workspace else "Enginesmith")
        if workspace and workspace.outcome is None and not workspace.is_busy:
            workspace.survey()

    def _close_tab(self, index: int) -> None:
        if index >= 0 and self._may_stop([workspace := self.workspaces[index]]):
            workspace.stop()
            self.tabs.removeTab(index)
            workspace.deleteLater()

    def _may_stop(self, workspaces: "Sequence[Workspace]") -> bool:
        if not any(workspace.is_building for workspace in workspaces):
            return True
        answer = QMessageBox.question(self, "Enginesmith", "An engine is still being built. Stop building it?")
        return answer == QMessageBox.StandardButton.Yes

    def _call_attention(self) -> None:
        QApplication.alert(self)


def _dropped_files(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
