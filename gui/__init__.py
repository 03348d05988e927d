import builtins

import PySide6.QtCore  # noqa: F401

# PySide would read the source of each module imported after it, for a `__feature__` switch that we do not use.
builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
