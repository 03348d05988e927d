"""The menu entry, icon, desktop shortcut and file types, all in the user's own folders."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template

import platformdirs

from core.errors import Refused
from core.events import Emit
from core.folders import RESOURCES, ROOT, data_folder
from core.installation import IS_CHECKOUT
from core.runner.locate import PYTHON_VARIABLE

_ENTRY = "enginesmith.desktop"
_MARK = b"X-Enginesmith-Installed=true"
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")
_TOOL_SECONDS = 20


@dataclass(frozen=True)
class DesktopChange:
    files: tuple[Path, ...]
    notes: tuple[str, ...]


class _Places:
    def __init__(self) -> None:
        self.shared = shared = platformdirs.user_data_path()
        self.entry = shared / "applications" / _ENTRY
        self.icon = shared / "icons" / "hicolor" / "scalable" / "apps" / "enginesmith.svg"
        self.types = shared / "mime" / "packages" / "enginesmith.xml"
        self.script = data_folder() / "start.sh"
        self.declined = data_folder() / "desktop-declined"

    @property
    def shortcut(self) -> Path:
        return platformdirs.user_desktop_path() / _ENTRY


def should_offer() -> bool:
    places = _Places()
    return not (os.path.exists(places.entry) or os.path.exists(places.declined))


def stop_offering() -> None:
    data_folder().mkdir(parents=True, exist_ok=True)
    _Places().declined.touch()


def install(emit: Emit) -> DesktopChange:
    from core.saving import save_together

    places = _Places()
    if _is_foreign(places.entry):
        raise Refused(f"{places.entry} was not made by Enginesmith, so it is left alone.", "Remove it and try again.")
    entry = _fill(_ENTRY, script=_escape(_quote_argument(places.script)), icon=_escape(str(places.icon)))
    files: dict[Path, Path | bytes] = {
        places.script: _start_script(),
        places.icon: RESOURCES / "icons" / places.icon.name,
        places.types: RESOURCES / "desktop" / places.types.name,
        places.entry: entry,
    }
    shortcut, notes = places.shortcut, ["Enginesmith is in the applications menu, and opens .onnx and .engine files."]
    if _is_foreign(shortcut):
        notes.append(f"{shortcut} was not made by Enginesmith, so it is left alone.")
    elif shortcut.parent.is_dir() and shortcut.parent != Path.home():  # naming the home folder means "no desktop"
        files[shortcut] = entry
    for path, content in files.items():
        save_together({path: content})
    if shortcut in files:
        shortcut.chmod(0o755)
        if not _run("gio", "set", shortcut, "metadata::trusted", "true"):
            notes.append("If the desktop shortcut does not start, right-click it and choose Allow Launching.")
    if not _refresh(places):
        notes.append("For Open With, run sudo apt install shared-mime-info desktop-file-utils, then this again.")
    return DesktopChange(tuple(files), tuple(notes))


def undo(emit: Emit) -> DesktopChange:
    places = _Places()
    entries = [path for path in (places.shortcut, places.entry) if not _is_foreign(path)]
    removed = tuple(path for path in (*entries, places.types, places.icon, places.script) if path.exists())
    for path in removed:
        path.unlink()
    if removed:
        _refresh(places)
        stop_offering()
    return DesktopChange(removed, () if removed else ("Enginesmith was not on this desktop.",))


def _is_foreign(entry: Path) -> bool:
    return entry.exists() and _MARK not in entry.read_bytes()


def _start_script() -> bytes:
    variables = {name: os.environ.get(name, "") for name in ("CUDA_HOME", PYTHON_VARIABLE)}
    for name in _SEARCH_PATHS:
        variables[name] = os.pathsep.join(filter(os.path.isabs, os.environ.get(name, "").split(os.pathsep)))
    if IS_CHECKOUT and Path(sys.prefix, "ready").is_file():  # the launcher's own, which it keeps up to date
        variables["ENGINESMITH_ENV"], command = sys.prefix, [str(ROOT / "enginesmith")]
    else:
        command = [sys.executable, str(ROOT / ("main.py" if IS_CHECKOUT else "__main__.py"))]
    exports = "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items() if value)
    return _fill("start.sh", exports=exports, program=shlex.quote(command[-1]), command=shlex.join(command))


def _fill(name: str, **values: str) -> bytes:
    return os.fsencode(Template((RESOURCES / "desktop" / name).read_text()).substitute(values))


def _quote_argument(path: Path) -> str:
    """For an Exec line, whose rules are not a shell's."""
    return '"' + re.sub(r'["`$\\]', r"\\\g<0>", str(path)).replace("%", "%%") + '"'


def _escape(value: str) -> str:
    return value.replace("\\", "\\\\").replace("\n", "\\n")


def _refresh(places: _Places) -> bool:
    types_known = _run("update-mime-database", places.shared / "mime")
    return _run("update-desktop-database", places.entry.parent) and types_known


def _run(*command: str | Path) -> bool:
    try:
        quiet = subprocess.DEVNULL
        return subprocess.call(command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=_TOOL_SECONDS) == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
