"""The menu bar, and with it the keyboard shortcuts."""

import functools
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

if TYPE_CHECKING:
    from gui.window import MainWindow

MODEL_FILTER = "Models (*.onnx *.ONNX *.pb *.h5 *.keras);;All files (*)"
ENGINE_FILTER = "Engines (*.engine *.plan *.trt);;All files (*)"
FILE_FILTER = "Models, engines and logs (*.log *.onnx *.ONNX *.pb *.h5 *.keras *.engine *.plan *.trt);;All files (*)"

# Title, keys, and the method to call: the window's, or else the current page's. None is a separator.
_MENUS = {
    "&File": [
        ("&Open…", "Ctrl+O", "ask_for_models"),
        ("Open a &folder…", "Ctrl+Shift+O", "ask_for_folder"),
        ("&Paste a log", "Ctrl+V", "paste_log"),
        ("Open the e&xample", "", "open_example"),
        None,
        ("&Save repaired ONNX…", "Ctrl+S", "ask_to_save_repaired"),
        ("&Export engine…", "Ctrl+E", "export"),
        None,
        ("&Close tab", "Ctrl+W", "close_page"),
        ("&Quit", "Ctrl+Q", "close"),
    ],
    "&Build": [
        ("&Build", "Ctrl+B", "build"),
        ("&Settings…", "Ctrl+,", "edit_settings"),
        ("&Cancel", "Ctrl+.", "cancel"),
        None,
        ("&Verify engine", "Ctrl+Shift+Y", "verify"),
        ("&Profile engine", "Ctrl+Shift+P", "profile"),
        None,
        ("Copy as co&mmand", "Ctrl+Shift+C", "copy_command"),
        ("Copy as &trtexec command", "Ctrl+Shift+T", "copy_trtexec"),
        ("Paste a trtexec &line…", "Ctrl+Shift+V", "paste_trtexec"),
    ],
    "&View": [
        ("&Queue", "Ctrl+J", "show_queue"),
        ("&History", "Ctrl+H", "show_history"),
        None,
    ],
}


class Menus:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self.actions: dict[str, QAction] = {}
        file, _, view = menus = [window.menuBar().addMenu(title) for title in _MENUS]
        for menu, items in zip(menus, _MENUS.values(), strict=True):
            for item in items:
                if item is None:
                    menu.addSeparator()
                    continue
                title, keys, method = item
                self.actions[method] = menu.addAction(title, QKeySequence(keys), functools.partial(self._call, method))
        self.recent = QMenu("Open &recent", file)
        self.recent.aboutToShow.connect(self._list_recent)
        file.insertMenu(self.actions["open_example"], self.recent)
        themes = QActionGroup(window)
        for title, dark in (("Follow the &desktop", None), ("&Light", False), ("Dar&k", True)):
            action = themes.addAction(title)
            action.triggered.connect(lambda _=False, dark=dark: window.set_theme(dark))
            action.setCheckable(True)
            action.setChecked(dark is window.context.layout.dark)
        view.addActions(themes.actions())

    def follow_page(self) -> None:
        for method, action in self.actions.items():
            action.setEnabled(hasattr(self._window, method) or hasattr(self._window.page, method))

    def _call(self, method: str) -> None:
        getattr(self._window if hasattr(self._window, method) else self._window.page, method)()

    def _list_recent(self) -> None:
        self.recent.clear()
        paths = self._window.context.layout.recent
        for path in paths:
            self.recent.addAction(menu_text(str(path)), functools.partial(self._window.open_models, [path]))
        self.recent.addSeparator()
        clear = self.recent.addAction("Clear this list")
        clear.triggered.connect(self._window.clear_recent)
        clear.setEnabled(bool(paths))


def menu_text(text: str) -> str:
    """For menus, tabs and buttons, in which an ampersand would mark a shortcut."""
    return " ".join(text.replace("&", "&&").split())
