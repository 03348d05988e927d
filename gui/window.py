"""The main window: a tab for each page, dropping files, and the status bar."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from PySide6.QtCore import QMimeData, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDragLeaveEvent, QDropEvent, QPaintEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QMainWindow, QMessageBox, QStackedWidget, QTabWidget

from core.folders import copy_of_example
from core.stored.layout import Layout
from gui.context import Context, from_text, to_text
from gui.device_picker import DevicePicker
from gui.drop_area import DropArea
from gui.job_slot import stop_jobs_of
from gui.menus import FILE_FILTER, Menus, menu_text
from gui.pages.page import Page
from gui.preload import preload_pages
from gui.theme import app_icon, apply_theme
from gui.widgets import column, frame, tooltip

if TYPE_CHECKING:  # pages are imported when first needed, so that the window appears at once
    from core.settings import Settings
    from gui.opener import Opener
    from gui.pages.queue_page import QueuePage
    from gui.workspace import Workspace

_MESSAGE_MS = 8000
_MOST_TABS = 24
_UNPAINTED_MS = 500  # a window that starts minimised is not painted

Kind = TypeVar("Kind", bound=Page)


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.context = context = Context(self)
        if context.layout.dark is not None:
            apply_theme(context.layout.dark)
        self.setWindowIcon(app_icon())
        self.setAcceptDrops(True)
        self.resize(1280, 720)
        self.restoreGeometry(from_text(context.layout.geometry))
        self.drop_area = DropArea(self.ask_for_models, self.open_example, self.show_history, self.open_models)
        self.tabs = QTabWidget()
        self.tabs.setTabBarAutoHide(True)
        self.tabs.setTabsClosable(True)
        self.tabs.setMovable(True)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.drop_area)
        self._stack.addWidget(self.tabs)
        self.setCentralWidget(frame(column(self._stack), margin=12))
        self.device_picker = DevicePicker(context)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().addPermanentWidget(self.device_picker)
        self.menus = Menus(self)

        self.tabs.tabCloseRequested.connect(self._close_tab)
        self.tabs.currentChanged.connect(self._on_tab_change)
        context.announced.connect(self.announce)
        context.files_wanted.connect(self.ask_for_models)
        context.model_wanted.connect(self.open_model)
        context.page_wanted.connect(self.show_page)
        self._on_tab_change()
        self.announce(context.layout_problem)
        self._first_probe = QTimer(self)
        self._first_probe.setSingleShot(True)
        self._first_probe.timeout.connect(lambda: context.use_device(None))
        self._first_probe.timeout.connect(lambda: preload_pages(self))
        self._first_probe.start(_UNPAINTED_MS)

    @property
    def page(self) -> Page | None:
        return cast(Page | None, self.tabs.currentWidget())

    @property
    def pages(self) -> list[Page]:
        return [cast(Page, self.tabs.widget(index)) for index in range(self.tabs.count())]

    @property
    def workspace(self) -> "Workspace | None":
        """The current page, if it is a model's."""
        from gui.workspace import Workspace

        return self.page if isinstance(self.page, Workspace) else None

    @functools.cached_property
    def opener(self) -> "Opener":
        from gui.opener import Opener

        return Opener(self)

    def open_models(self, paths: Sequence[Path]) -> None:
        """Whatever was dropped, chosen or handed over: models, engines, other kinds of file, or folders."""
        self.opener.open(paths)

    def open_model(self, path: Path, settings: "Settings | None" = None) -> None:
        from gui.workspace import Workspace

        workspace = self.show_page(Workspace(self.context, path), load=False)
        if workspace and settings:
            workspace.apply_settings(settings)
        if workspace:
            workspace.load()

    def show_page(self, page: Kind, load: bool = True) -> Kind | None:
        """Adds its tab, or shows the one that is there already. None if there is no room."""
        known = next((other for other in self.pages if other.key == page.key), None)
        if known or self.tabs.count() >= _MOST_TABS:
            page.deleteLater()
            if not known:
                self.announce(f"At most {_MOST_TABS} tabs can be open. Close one first.")
                return None
            page = cast(Kind, known)
        else:
            self.tabs.setTabToolTip(self.tabs.addTab(page, menu_text(page.title)), tooltip(str(page.path or "")))
        self.tabs.setCurrentWidget(page)
        if load:
            page.load()
        return page

    def show_queue(self) -> "QueuePage | None":
        from gui.pages.queue_page import QueuePage

        return self.show_page(QueuePage(self.context))

    def show_history(self) -> None:
        from gui.pages.history_page import HistoryPage

        self.show_page(HistoryPage(self.context))

    def paste_log(self) -> None:
        from gui.pages.log_page import LogPage

        if text := QApplication.clipboard().text().strip():
            self.show_page(LogPage(self.context, text))
        else:
            self.announce("Copy the text of a log first.")

    def close_page(self) -> None:
        self._close_tab(self.tabs.currentIndex())

    def ask_for_models(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Open models or engines", self._last_folder(), FILE_FILTER)
        self.open_models([Path(name) for name in names])

    def ask_for_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Open a folder of models", self._last_folder()):
            self.open_models([Path(name)])

    def open_example(self) -> None:
        self.open_model(copy_of_example())

    def clear_recent(self) -> None:
        self._remember(recent=())
        self._on_tab_change()

    def set_theme(self, dark: bool | None) -> None:
        apply_theme(dark)
        self._remember(dark=dark)

    def announce(self, text: str) -> None:
        self.statusBar().showMessage(text, _MESSAGE_MS)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._first_probe.isActive():
            self._first_probe.start(0)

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
        if not self._may_stop(self.pages):
            event.ignore()
            return
        self._remember(geometry=to_text(self.saveGeometry()), splitters=dict(self.context.layout.splitters))
        self.stop_jobs()
        event.accept()

    def stop_jobs(self) -> None:
        self._first_probe.stop()
        stop_jobs_of(self)
        self.context.finish_saving()

    def _remember(self, **values: Any) -> None:
        def change(layout: Layout) -> None:
            vars(layout).update(values)

        self.context.remember(change)

    def _last_folder(self) -> str:
        return next((str(path.parent) for path in self.context.layout.recent), "")

    def _on_tab_change(self) -> None:
        page = self.page
        self._stack.setCurrentWidget(self.tabs if page else self.drop_area)
        self.setWindowTitle(f"{page.title} – Enginesmith" if page else "Enginesmith")
        self.menus.follow_page()
        if not page:
            self.drop_area.show_recent(self.context.layout.recent)

    def _close_tab(self, index: int) -> None:
        if index >= 0 and self._may_stop([page := self.pages[index]]):
            stop_jobs_of(page)
            self.tabs.removeTab(self.tabs.indexOf(page))
            page.deleteLater()

    def _may_stop(self, pages: Sequence[Page]) -> bool:
        if not any(page.is_building for page in pages):
            return True
        answer = QMessageBox.question(self, "Enginesmith", "An engine is still being built. Stop building it?")
        return answer == QMessageBox.StandardButton.Yes


def _dropped_files(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
