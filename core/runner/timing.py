"""Times a loaded engine: whole runs with CUDA events, then layer by layer."""

import time
from typing import Any, Callable, Dict, List, Optional

import numpy as np

from .driver import CudaGraph, DriverError
from .layers import time_layers
from .protocol import Message
from .session import Session

_WARM_UP_SECONDS = 0.2
_RUNS_IN_FLIGHT = 10
_HISTOGRAM_BINS = 40


def measure(session: Session, inputs: Dict[str, Any], seconds: float, use_graph: bool) -> Message:
    _prepare(session, inputs)
    graph = _capture(session, inputs) if use_graph and not session.has_data_dependent_outputs else None
    launch = graph.launch if graph else session.enqueue

    _repeat(lambda: _time_on_gpu(session, launch), _WARM_UP_SECONDS)
    gpu_ms = _repeat(lambda: _time_on_gpu(session, launch), seconds)
    with_copies_ms = _repeat(lambda: _time_with_copies(session, launch), seconds / 2)
    if graph:
        graph.destroy()
    plain_ms = _repeat(lambda: _time_on_gpu(session, session.enqueue), seconds / 5) if graph else gpu_ms
    low, high = min(gpu_ms), max(float(np.percentile(gpu_ms, 99.5)), 1.02 * float(np.median(gpu_ms)), 1e-6)
    counts, _ = np.histogram(np.minimum(gpu_ms, high), _HISTOGRAM_BINS, (low, high))
    return {
        "median_ms": float(np.median(gpu_ms)),
        "p99_ms": float(np.percentile(gpu_ms, 99)),
        "with_copies_ms": float(np.median(with_copies_ms)),
        "runs_per_second": 1000 / float(np.mean(gpu_ms)),
        "plain_ms": float(np.median(plain_ms)),
        "histogram": {"low_ms": low, "high_ms": high, "counts": counts.tolist()},
        "runs": len(gpu_ms),
        "cuda_graph": graph is not None,
        "activation_bytes": getattr(session.engine, session.library.context_memory_attribute),
        "buffer_bytes": sum(buffer.nbytes for buffer in session.inputs + session.outputs),
        "layers": time_layers(session),
    }


def _prepare(session: Session, inputs: Dict[str, Any]) -> None:
    """The first run at a shape does set-up work that must be neither timed nor captured."""
    session.set_inputs(inputs)
    session.upload()
    session.enqueue()
    session.download()


def _capture(session: Session, inputs: Dict[str, Any]) -> Optional[CudaGraph]:
    try:
        with session.library.expecting_errors():
            return CudaGraph(session.stream.handle, session.try_enqueue)
    except DriverError:  # loops and conditions wait for the GPU, which a capture forbids
        session.renew_context()
        _prepare(session, inputs)
        return None


def _repeat(sample: Callable[[], List[float]], seconds: float) -> List[float]:
    deadline = time.perf_counter() + seconds
    times = sample()
    while time.perf_counter() < deadline:
        times += sample()
    return times


def _time_on_gpu(session: Session, launch: Callable[[], None]) -> List[float]:
    """Several runs are queued at once, so that the GPU does not idle between an event and its run."""
    events = [session.cuda.Event() for _ in range(_RUNS_IN_FLIGHT + 1)]
    for event in events:
        launch()
        event.record(session.stream)
    session.stream.synchronize()
    return [end.time_since(start) for start, end in zip(events, events[1:])]


def _time_with_copies(session: Session, launch: Callable[[], None]) -> List[float]:
    times = []
    for _ in range(_RUNS_IN_FLIGHT // 2):
        started = time.perf_counter()
        session.upload()
        launch()
        session.download()
        times.append((time.perf_counter() - started) * 1000)
    return times
