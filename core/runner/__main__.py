"""The runner's commands."""

import os
import sys
import warnings
from typing import Any, Callable, Dict, List, Optional

from .protocol import Channel, Message, connect_to_parent, serve


class Runner:
    """Imports happen inside commands, so that a missing package is an answer and not a crash."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._library: Any = None
        self._session: Any = None

    def start(self, module: str, packages: str, plugins: List[str], cache: str) -> Message:
        from .library import Library

        # PyCUDA as the launcher built it. It goes first, to meet the numpy that it was built against.
        sys.path.insert(0, os.path.join(packages, sys.implementation.cache_tag))
        self._library = Library(module, self._channel.send, cache)
        self._library.load_plugins(plugins)
        return dict(self._library.describe())

    def parse(self, model: str) -> None:
        from .build import parse

        with self._library.expecting_errors():
            parse(self._library, model)

    def build(self, **options: Any) -> Message:
        from .build import build

        self._session = None  # give its memory to the builder
        return build(self._library, **options)

    def refit(self, **options: Any) -> Message:
        from .refit import refit

        self._session = None
        return refit(self._library, **options)

    def load(self, engine: str, dla_core: Optional[int]) -> Message:
        from .session import Session

        self._session = None
        self._session = Session(self._library, engine, dla_core)
        return dict(self._session.describe())

    def run(self, inputs: Dict[str, Any]) -> Message:
        return dict(self._session.run(inputs))

    def measure(self, **options: Any) -> Message:
        from .timing import measure

        return measure(self._session, **options)

    def commands(self) -> Dict[str, Callable[..., Any]]:
        names = ("start", "parse", "build", "refit", "load", "run", "measure")
        return {name: self._forgetting_errors(getattr(self, name)) for name in names}

    def _forgetting_errors(self, command: Callable[..., Any]) -> Callable[..., Any]:
        def handle(**arguments: Any) -> Any:
            if self._library:
                self._library.errors.clear()
            return command(**arguments)

        return handle


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    parent = connect_to_parent()
    serve(parent, Runner(parent).commands())
