"""The boards that the user's own OpenSSH knows."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from core.errors import UsageError

# Names an SSH configuration file to use instead of the usual ones, like `ssh -F`.
CONFIG_VARIABLE = "ENGINESMITH_SSH_CONFIG"

_DIRECTIVE = re.compile(r"^[ \t]*(host|include)[ \t=]+(.*)", re.IGNORECASE | re.MULTILINE)


def known_hosts() -> list[str]:
    """The names on `Host` lines of the user's SSH configuration, in order, without patterns."""
    config = os.environ.get(CONFIG_VARIABLE) or os.path.expanduser("~/.ssh/config")
    return list(dict.fromkeys(_names_in(Path(config), set())))


def check_host(host: str) -> str:
    """Refuses what ssh would take for an option, or might hand to a shell through a ProxyCommand."""
    if not re.fullmatch(r"[\w\[][\w.@:%/+\[\]-]{0,250}", host):
        raise UsageError(f"'{host}' is not an SSH host.", "Give a name from ~/.ssh/config, or USER@ADDRESS.")
    return host


def _names_in(path: Path, seen: set[str]) -> Iterator[str]:
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return
    for keyword, rest in _DIRECTIVE.findall(text):
        try:
            words = shlex.split(rest, comments=True)
        except ValueError:  # an open quote, which ssh itself will report
            continue
        if keyword.lower() == "host":
            yield from (word for word in words if re.fullmatch(r"[^-!*?][^*?]*", word))
            continue
        for word in words:
            pattern = os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(word))
            for included in sorted(glob.glob(pattern)):
                yield from _names_in(Path(included), seen)
