"""Energy per inference."""

from collections.abc import Mapping

from core.board.readings import Energy
from core.child import ChildDied
from core.engine.client import RunnerClient
from core.runner.protocol import RequestError

_SECONDS = 600


def measure_energy(runner: RunnerClient, inputs: Mapping[str, object], use_graph: bool) -> Energy | None:
    """Of the engine that the runner has just timed. None where it cannot be measured; the timings still stand."""
    if not runner.reports_power:
        return None
    try:
        found = runner.call("energy", _SECONDS, inputs=inputs, use_graph=use_graph)
    except (RequestError, ChildDied):
        return None
    return Energy(**found) if found else None
