"""Runs an engine without a pause, so that the sensors can tell the power that it draws."""

import time
from typing import Any, Callable, Dict

from .driver import CudaGraph
from .protocol import Message

_SETTLING_SECONDS = 1.0  # recent GPUs report their mean power over the last second
_MEASURED_SECONDS = 0.75
_QUEUED_SECONDS = 0.02


def load_gpu(session: Any, inputs: Dict[str, Any], use_graph: bool) -> Message:
    session.run(inputs)
    graph = CudaGraph(session.stream.handle, session.try_enqueue) if use_graph else None
    try:
        return keep_busy(graph.launch if graph else session.enqueue, session.stream.synchronize)
    finally:
        if graph:
            graph.destroy()


def keep_busy(launch: Callable[[], None], wait: Callable[[], None]) -> Message:
    """From when to when the load was steady, on the readings' clock, and how long one run took."""

    def run_for(seconds: float, at_once: int) -> float:
        """Returns the seconds that one run took."""
        started, runs = time.monotonic(), 0
        while not runs or time.monotonic() - started < seconds:
            for _ in range(at_once):
                launch()
            wait()
            runs += at_once
        return (time.monotonic() - started) / runs

    at_once = max(round(_QUEUED_SECONDS / run_for(_QUEUED_SECONDS, 1)), 1)
    run_for(_SETTLING_SECONDS, at_once)
    start = time.monotonic()
    run_seconds = run_for(_MEASURED_SECONDS, at_once)
    return {"start": start, "end": time.monotonic(), "run_seconds": run_seconds}
