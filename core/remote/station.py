"""A remote board, with the methods of the `Station` that runs there."""

from collections.abc import Callable
from typing import Any

from core.errors import ConnectionLost, MissingRequirement
from core.events import Emit, Progress
from core.remote.connection import Connection
from core.remote.files import Mirror
from core.runner.process import ChildDied
from core.runner.protocol import Message, RequestError

_GREETING_SECONDS = 120


class RemoteStation:
    """It connects on first use, and again after `close`. Every method may raise ConnectionLost."""

    def __init__(self, host: str, on_event: Callable[[Message], None], emit: Emit) -> None:
        self._host = host
        self._on_event = on_event
        self._emit = emit
        self._connection: Connection | None = None
        self._lost: ConnectionLost | None = None
        self._is_claimed = False
        self.files = Mirror(host, self._ask_about_files, emit)

    def describe(self) -> Message:
        return self._ask("describe", _GREETING_SECONDS)

    def locate(self, python: str | None) -> Message:
        return self._ask("locate", python=python)

    def launch(self, python: str) -> Message:
        return self._ask("launch", python=python)

    def is_running(self) -> bool:
        return self._connection is not None and self._ask("is_running")

    def call(self, command: str, arguments: Message, timeout: float | None, patience: float | None) -> Any:
        return self._ask("call", command=command, arguments=arguments, timeout=timeout, patience=patience)

    def claim(self) -> None:
        """Waits until no other job uses the board, and holds none of its memory meanwhile."""
        if not (self._is_claimed or self._ask("claim", waits=False)):
            self._emit(Progress(0, f"waiting for another job on {self._host}"))
            self.stop()
            self._ask("claim", waits=True)
        self._is_claimed = True

    def build_pycuda(self, python: str, again: str) -> None:
        """`again` is the command by which the user can try again."""
        self.claim()
        self._ask("build_pycuda", python=python, again=again)

    def interrupt(self) -> None:
        if connection := self._connection:
            connection.kill()

    def stop(self) -> None:
        if self._connection and not self._lost:
            self._ask("stop")

    def close(self) -> None:
        if connection := self._connection:
            self._connection, self._is_claimed = None, False
            self.files = Mirror(self._host, self._ask_about_files, self._emit)
            connection.close()

    def _ask(self, request: str, seconds: float | None = None, /, **arguments: Any) -> Any:
        if self._lost:
            raise self._lost
        if self._connection is None:
            self._connection = Connection(self._host, lambda text: self._on_event({"event": "output", "text": text}))
        try:
            return self._connection.call(request, arguments, self._on_event, seconds)
        except ChildDied as death:
            self._lost = self._connection.explain(death)
            raise self._lost from death
        except RequestError as error:
            if error.kind == "died":
                raise ChildDied(*error.details) from error
            raise

    def _ask_about_files(self, request: str, **arguments: Any) -> Any:
        try:
            return self._ask(request, **arguments)
        except RequestError as error:
            raise MissingRequirement(
                f"The job's files cannot be kept on {self._host}: {error.message}.", "Free some space there."
            ) from error
