"""A button that gives a pane more of the splitter that it sits in."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton, QSplitter, QWidget


class EnlargeButton(QPushButton):
    changed = Signal(bool)

    def __init__(self, pane: QWidget, share: float) -> None:
        """A share of 1 hides the pane's neighbours."""
        super().__init__("Enlarge")
        self.setProperty("role", "small")
        self._pane, self._share = pane, share
        self._earlier: list[int] = []
        self.clicked.connect(lambda: self.set_enlarged(not self._earlier))

    def set_enlarged(self, enlarges: bool) -> None:
        splitter = self._pane.parentWidget()
        if not isinstance(splitter, QSplitter) or enlarges == bool(self._earlier):
            return
        sizes, self._earlier = self._earlier, splitter.sizes() if enlarges else []
        own, total = splitter.indexOf(self._pane), sum(self._earlier)
        if enlarges:
            sizes = [round(total * (1 - self._share) / (splitter.count() - 1))] * splitter.count()
            sizes[own] = round(total * self._share)
        for index in range(splitter.count()):
            splitter.widget(index).setHidden(enlarges and self._share == 1 and index != own)
        self.setText("Shrink" if enlarges else "Enlarge")
        self.changed.emit(enlarges)
        splitter.setSizes(sizes)
