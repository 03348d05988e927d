"""One build or measurement at a time on this machine, since two would spoil each other's timings and memory.

A remote board does the same for itself, in `RemoteStation.claim`.
"""

import contextlib
import fcntl
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

from core.events import Emit, Progress
from core.folders import cache_folder


@contextlib.contextmanager
def local_turn(emit: Emit) -> Iterator[None]:
    """Waits for any other holder, in any of this user's processes. The system frees the lock of one that dies."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a cache that cannot be written must not stop a build
            cache_folder().mkdir(parents=True, exist_ok=True)
            file = stack.enter_context((cache_folder() / "turn.lock").open("a"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                emit(Progress(0, "waiting for another job on this machine"))
                fcntl.flock(file, fcntl.LOCK_EX)
        yield


def in_turn(host: str | None, task: str, *arguments: Any) -> Any:
    """A task that runs another, whose last argument is `emit`."""
    with contextlib.nullcontext() if host else local_turn(arguments[-1]):
        return resolve_name(task)(*arguments)
