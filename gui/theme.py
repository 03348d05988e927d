"""The light and dark looks."""

from string import Template
from typing import cast

from PySide6.QtCore import QDir, Qt
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from core.folders import RESOURCES

# Each colour in light, then in dark.
_COLOURS = {
    "window": ("#f3f5f8", "#16191e"),
    "surface": ("#ffffff", "#20242b"),
    "border": ("#dfe3e9", "#30363f"),
    "strong_border": ("#c2c9d3", "#48515d"),
    "text": ("#1b2129", "#e5e9ef"),
    "muted": ("#5b6675", "#9aa5b4"),
    "faint": ("#98a1ad", "#687280"),
    "accent": ("#2f5fd0", "#3d6ee0"),
    "accent_hover": ("#244fb5", "#5180ec"),
    "accent_fill": ("#e8effd", "#232f48"),
    "selection": ("#d5e2fb", "#2d4170"),
    "link": ("#2f5fd0", "#8fb1ff"),
    "good": ("#14733c", "#63d392"),
    "good_fill": ("#e4f5ea", "#1b3326"),
    "warning": ("#8a5700", "#f0bb5c"),
    "warning_fill": ("#fdf2d9", "#382e19"),
    "bad": ("#b8261c", "#ff9189"),
    "bad_fill": ("#fde9e7", "#3e2323"),
}
_PALETTE = {
    "window": ("Window", "AlternateBase"),
    "surface": ("Base", "Button", "ToolTipBase"),
    "text": ("WindowText", "Text", "ButtonText", "ToolTipText", "HighlightedText"),
    "muted": ("PlaceholderText",),
    "selection": ("Highlight",),
    "link": ("Link",),
}

_current: dict[str, str] = {}


def colour(name: str) -> QColor:
    return QColor(_current[name])


def app_icon() -> QIcon:
    return QIcon(str(RESOURCES / "icons" / "enginesmith.svg"))


def apply_theme(dark: bool | None = None) -> None:
    """None follows the desktop."""
    app = cast(QApplication, QApplication.instance())
    if dark is None:
        dark = app.styleHints().colorScheme() == Qt.ColorScheme.Dark
    _current.update({name: pair[dark] for name, pair in _COLOURS.items()})
    palette = QPalette(colour("surface"), colour("window"))
    for name, roles in _PALETTE.items():
        for role in roles:
            palette.setColor(QPalette.ColorRole[role], colour(name))
    for role in ("WindowText", "Text", "ButtonText"):
        palette.setColor(QPalette.ColorGroup.Disabled, QPalette.ColorRole[role], colour("faint"))
    QDir.setSearchPaths("icons", [str(RESOURCES / "icons")])
    if app.styleSheet():
        app.setStyleSheet("")  # widgets that are already styled keep their old palette otherwise
    else:
        app.setStyle("Fusion")
    app.setPalette(palette)
    app.setStyleSheet(Template((RESOURCES / "style.qss").read_text()).substitute(_current))
