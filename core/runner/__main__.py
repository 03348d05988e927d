"""The runner's commands."""

import contextlib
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
        facts = dict(self._library.describe(), tensorrt_path=getattr(self._library.trt, "__file__", ""))
        return dict(facts, numpy_version=getattr(sys.modules.get("numpy"), "__version__", ""))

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

    def load(self, engine: str, offset: int, dla_core: Optional[int]) -> Message:
        from .session import Session

        self._session = None
        self._session = Session(self._library, engine, offset, dla_core)
        return dict(self._session.describe())

    def run(self, inputs: Dict[str, Any]) -> Message:
        return dict(self._session.run(inputs))

    def measure(self, **options: Any) -> Message:
        from .timing import measure

        return measure(self._session, **options)

    def load_gpu(self, inputs: Dict[str, Any], use_graph: bool) -> Message:
        from .steady_load import load_gpu

        return load_gpu(self._session, inputs, use_graph)

    def commands(self) -> Dict[str, Callable[..., Any]]:
        names = ("start", "parse", "build", "refit", "load", "run", "measure", "load_gpu")
        return {name: self._forgetting_errors(getattr(self, name)) for name in names}

    def _forgetting_errors(self, command: Callable[..., Any]) -> Callable[..., Any]:
        def handle(**arguments: Any) -> Any:
            if self._library:
                self._library.errors.clear()
            return command(**arguments)

        return handle


def _volunteer_for_the_oom_killer() -> None:
    """When memory runs out, the build should go rather than the desktop."""
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


if __name__ == "__main__":
    if os.uname().machine == "aarch64":  # or numpy 1.19.5 dies with an illegal instruction
        os.environ.setdefault("OPENBLAS_CORETYPE", "ARMV8")
    _volunteer_for_the_oom_killer()
    warnings.simplefilter("ignore", DeprecationWarning)
    parent = connect_to_parent()
    serve(parent, Runner(parent).commands())
