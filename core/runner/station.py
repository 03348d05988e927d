"""A machine as a place to run the runner: used directly for this one, and through the agent for a remote board."""

import contextlib
import os
import shutil
from typing import Any, Callable, List, Optional

from .board import describe_board
from .locate import candidate_pythons, find_installation
from .process import Process, module_command
from .protocol import Message, RequestError
from .sensors import Sensors

_CHARTED = ("build", "measure", "load_gpu")


class Station:
    def __init__(self, on_event: Callable[[Message], None], packages: str, cache: str, relays: bool = False) -> None:
        self._on_event = on_event
        self._folders = {"packages": packages, "cache": cache}
        self._relays = relays
        self._child: Optional[Process] = None
        self._sensors = Sensors(on_event)

    def describe(self) -> Message:
        return describe_board()

    def locate(self, python: Optional[str]) -> Message:
        """The Python that has TensorRT, and the name of its module."""
        pythons = candidate_pythons()
        if python:
            found = shutil.which(os.path.expanduser(python))
            if not found:
                raise RequestError("no-python", python)
            pythons = [os.path.abspath(found)]
        installation = find_installation(pythons)
        if not installation:
            raise RequestError("no-tensorrt", " or ".join(pythons))
        return dict(installation._asdict())

    def launch(self, python: str) -> Message:
        """Replaces the runner. Returns the folders that it is to use."""
        self._spawn(module_command(python, "core.runner"))
        return self._folders

    def is_running(self) -> bool:
        return bool(self._child and self._child.alive)

    def call(self, command: str, arguments: Message, timeout: Optional[float], patience: Optional[float]) -> Any:
        assert self._child
        with self._sensors.reporting() if command in _CHARTED else contextlib.ExitStack():
            return self._child.call(command, arguments, self._on_event, timeout, patience)

    def interrupt(self) -> None:
        """Ends a call that another thread is waiting on."""
        child = self._child
        if child:
            child.kill()

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()

    def close(self) -> None:
        self.stop()
        self._sensors.close()

    def _spawn(self, command: List[str]) -> None:
        self.stop()
        self._child = Process(command, self._log, own_group=self._relays, unpacks=not self._relays)

    def _log(self, text: str) -> None:
        self._on_event({"event": "output", "text": text})
