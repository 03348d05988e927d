"""Energy per inference."""

import statistics
from collections.abc import Iterable, Mapping

from core.board.readings import Energy, Reading
from core.child import ChildDied
from core.engine.client import RunnerClient
from core.runner.protocol import RequestError

_SECONDS = 600


def measure_energy(runner: RunnerClient, inputs: Mapping[str, object], use_graph: bool) -> Energy | None:
    """Of the engine that the runner has just timed. None where it cannot be measured; the timings still stand."""
    if not any(reading.watts for reading in runner.readings):
        return None
    try:
        steady = runner.call("load_gpu", _SECONDS, inputs=inputs, use_graph=use_graph)
    except (RequestError, ChildDied):
        return None
    return energy_of(runner.readings, **steady)


def energy_of(readings: Iterable[Reading], start: float, end: float, run_seconds: float) -> Energy | None:
    powers = [reading.watts for reading in readings if reading.watts and start <= reading.time <= end]
    if not powers:
        return None
    watts = statistics.fmean(powers)
    return Energy(watts, watts * run_seconds)
