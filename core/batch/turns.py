"""One build or measurement at a time on each machine, since two would spoil each other's timings and memory."""

import contextlib
import fcntl
import hashlib
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

from core.events import Emit, Progress
from core.folders import cache_folder


@contextlib.contextmanager
def turn_on(host: str | None, emit: Emit) -> Iterator[None]:
    """Waits for any other holder, in any of this user's processes. The system frees the lock of one that dies."""
    name = hashlib.sha256(host.rpartition("@")[2].lower().encode()).hexdigest()[:16] if host else "here"
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a cache that cannot be written must not stop a build
            (folder := cache_folder() / "turns").mkdir(parents=True, exist_ok=True)
            file = stack.enter_context((folder / name).open("a"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                emit(Progress(0, f"waiting for another job on {host or 'this machine'} to end"))
                fcntl.flock(file, fcntl.LOCK_EX)
        yield


def in_turn(host: str | None, task: str, *arguments: Any) -> Any:
    """A task that runs another, whose last argument is `emit`."""
    with turn_on(host, arguments[-1]):
        return resolve_name(task)(*arguments)
