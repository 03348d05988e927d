"""Uses the window as a person would."""

from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QPushButton

from gui.settings_dialog import SettingsDialog
from gui.theme import apply_theme
from gui.window import MainWindow


class Driver:
    def __init__(self, qtbot, patience_ms=60_000, waits=True):
        self.qtbot = qtbot
        self._patience = patience_ms
        apply_theme(False)
        self.window = MainWindow()
        qtbot.addWidget(self.window, before_close_func=MainWindow.stop_jobs)
        self.window.show()
        self.wait_until(lambda: not waits or self.window.context.toolchain is not None)

    @property
    def page(self):
        return self.window.page

    def wait_until(self, condition):
        self.qtbot.waitUntil(condition, timeout=self._patience)

    def wait_for_job(self):
        self.wait_until(lambda: not self.page.is_busy)
        return self.page.outcome

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(QPoint(600, 300), Qt.CopyAction, data, Qt.LeftButton, Qt.NoModifier)
            QApplication.sendEvent(self.window, event)
            assert event.isAccepted()

    def open(self, path):
        self.drop(path)
        return self.wait_for_job()

    def click(self, button):
        assert button.isVisible() and button.isEnabled()
        self.qtbot.mouseClick(button, Qt.LeftButton)

    def button(self, text):
        return next(button for button in self.page.panel.widget().findChildren(QPushButton) if button.text() == text)

    def type(self, field, text):
        field.selectAll()
        self.qtbot.keyClicks(field, text)

    def build(self):
        self.click(self.page.build_button)
        return self.wait_for_job()

    def run_queue(self):
        self.click(self.page.build_button)
        self.wait_until(lambda: not self.page.is_building)
        return self.page.queue.runs

    def choose(self, menu, text):
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if action.text() == text).trigger()

    def open_settings(self):
        self.click(self.page.settings_button)
        return self.dialog(SettingsDialog)

    def dialog(self, kind):
        self.wait_until(lambda: any(dialog.isVisible() for dialog in self.page.findChildren(kind)))
        return next(dialog for dialog in self.page.findChildren(kind) if dialog.isVisible())

    def press(self, keys):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)
        QTest.keySequence(self.window, QKeySequence(keys))

    def panel_text(self):
        return text_of(self.page.panel.widget())


def text_of(widget):
    return "\n".join(label.text() for label in widget.findChildren(QLabel))
