"""Sent as text to a board's own Python, 3.6 or later. Fetches the runner unless it is there, and starts the agent."""

import contextlib
import glob
import hashlib
import os
import sys
import time

WANTED = b"\x00enginesmith-wants-runner\n"
_MAX_AGE_SECONDS = 30 * 24 * 3600


def _is_intact(path: str, digest: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest() == digest
    return False


def _fetch(path: str, size: int) -> None:
    sys.stdout.buffer.write(WANTED)
    sys.stdout.buffer.flush()
    data = sys.stdin.buffer.read(size)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    for older in glob.glob(os.path.join(glob.escape(os.path.dirname(path)), "runner-*.zip*")):
        if time.time() - os.path.getmtime(older) > _MAX_AGE_SECONDS:
            os.remove(older)
    partial = f"{path}.{os.getpid()}"
    try:
        with open(partial, "wb") as file:
            file.write(data)
        os.replace(partial, path)
    finally:
        with contextlib.suppress(OSError):
            os.remove(partial)


def _start(digest: str, size: str, silence_seconds: str) -> None:
    home = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "enginesmith")
    path = os.path.join(home, f"runner-{digest[:16]}.zip")
    try:
        if not _is_intact(path, digest):
            _fetch(path, int(size))
    except OSError as error:
        sys.exit(f"Nothing can be written to {home}: {error.strerror}")
    sys.path.insert(0, path)
    from core.runner.agent import main

    main(home, float(silence_seconds))


if __name__ == "__main__":
    _start(*sys.argv[1:])
