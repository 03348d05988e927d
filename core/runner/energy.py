"""The power drawn while an engine runs without a pause."""

import time
from typing import Any, Callable, Dict, Optional

from .driver import CudaGraph
from .protocol import Message
from .sensors import INTERVAL_SECONDS, Sensors

_SETTLING_SECONDS = 1.0  # recent GPUs report their mean power over the last second
_MEASURED_SECONDS = 3 * INTERVAL_SECONDS
_QUEUED_SECONDS = 0.02


def measure_energy(session: Any, sensors: Sensors, inputs: Dict[str, Any], use_graph: bool) -> Optional[Message]:
    """None where no sensor reports power."""
    session.run(inputs)
    graph = CudaGraph(session.stream.handle, session.try_enqueue) if use_graph else None
    try:
        return power_under_load(graph.launch if graph else session.enqueue, session.stream.synchronize, sensors)
    finally:
        if graph:
            graph.destroy()


def power_under_load(launch: Callable[[], None], wait: Callable[[], None], sensors: Sensors) -> Optional[Message]:
    def run_for(seconds: float, at_once: int) -> float:
        """Returns the seconds that one run took."""
        started, runs = time.monotonic(), 0
        while not runs or time.monotonic() - started < seconds:
            for _ in range(at_once):
                launch()
            wait()
            time.sleep(0)  # lets the sensors' thread have the interpreter
            runs += at_once
        return (time.monotonic() - started) / runs

    with sensors.reporting():
        at_once = max(round(_QUEUED_SECONDS / run_for(_QUEUED_SECONDS, 1)), 1)
        run_for(_SETTLING_SECONDS, at_once)
    with sensors.reporting() as readings:
        seconds = run_for(_MEASURED_SECONDS, at_once)
    powers = [reading["watts"] for reading in readings if reading.get("watts")]
    if not powers:
        return None
    watts = sum(powers) / len(powers)
    return {"watts": watts, "joules": watts * seconds}
