"""Collects the tensors at which to cut a model, since the other branches are gone once it is cut."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from core.units import some_of
from gui.widgets import STRETCH, Line, button, column, furnish, row

Cut = tuple[tuple[str, ...], tuple[str, ...]]  # where the model starts, and where it ends
_WHOLE: Cut = ((), ())


class CutBar(QFrame):
    cut_requested = Signal(tuple, tuple)

    def __init__(self) -> None:
        super().__init__()
        self._applied = self._chosen = _WHOLE
        self._starts, self._ends = Line(), Line()
        self.cut_button = button("Cut the model", lambda: self._request(self._wanted), "small")
        self.cancel_button = button("Cancel", lambda: self.show_cut(*self._applied), "small")
        self.undo_button = button("Use the whole model", lambda: self._request(_WHOLE), "small")
        buttons = row(self.cut_button, self.cancel_button, self.undo_button, STRETCH)
        furnish(self, column(self._starts, self._ends, buttons, spacing=4), "banner-neutral", 8)
        self.hide()

    def show_cut(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self._applied, self._chosen = (tuple(inputs), tuple(outputs)), _WHOLE
        self._update()

    def choose(self, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> None:
        self._chosen = _joined(self._chosen[0], inputs), _joined(self._chosen[1], outputs)
        self._update()

    @property
    def _wanted(self) -> Cut:
        return _joined(self._applied[0], self._chosen[0]), self._chosen[1] or self._applied[1]

    def _request(self, cut: Cut) -> None:
        self.show_cut(*cut)
        self.cut_requested.emit(*cut)

    def _update(self) -> None:
        is_choosing = self._chosen != _WHOLE
        for line, verb, names in zip((self._starts, self._ends), ("start", "end"), self._wanted, strict=True):
            line.setText(f"{f'Will {verb}' if is_choosing else f'Now {verb}s'} at {some_of(names)}")
            line.setVisible(bool(names))
        self.cut_button.setVisible(is_choosing)
        self.cancel_button.setVisible(is_choosing)
        self.undo_button.setVisible(not is_choosing)
        self.setVisible(self._wanted != _WHOLE)


def _joined(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))
