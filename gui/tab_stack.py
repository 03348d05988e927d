"""Pages whose tabs can sit in a row of other tools."""

from collections.abc import Mapping

from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget


class TabStack(QStackedWidget):
    def __init__(self, pages: Mapping[str, QWidget]) -> None:
        super().__init__()
        self.tabs = QTabBar()
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setStyleSheet("QTabBar::tab { margin-bottom: 0; }")
        for title, page in pages.items():
            self.tabs.addTab(title)
            self.addWidget(page)
        self.tabs.currentChanged.connect(self.setCurrentIndex)
        self.currentChanged.connect(self.tabs.setCurrentIndex)
