"""Times engines in turns, in one process and through the same buffers. It runs under the Python that has TensorRT."""

from __future__ import annotations

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from core.runner.driver import CudaGraph
from core.runner.library import Library
from core.runner.session import Session
from core.runner.timing import measure

_ROUNDS, _SECONDS = 3, 0.2
_MEAN, _STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def load(library: Library, path: str) -> tuple[Session, dict[str, Any]]:
    session = Session(library, path, 0, None)
    random = np.random.default_rng(0)
    inputs = {port["name"]: random.random(port["shapes"][1]) for port in session.describe()["inputs"]}
    session.run(inputs)
    return session, inputs


def tuned_argmax(planes: np.ndarray) -> np.ndarray:
    """Several times quicker than NumPy's or OpenCV's own along the first axis."""
    best, labels = planes[0].copy(), np.zeros(planes.shape[1:], np.uint8)
    for index in range(1, len(planes)):
        np.maximum(labels, (planes[index] > best).view(np.uint8) * np.uint8(index), out=labels)
        np.maximum(best, planes[index], out=best)
    return labels


def host_pipeline(
    kind: str, session: Session, frame: np.ndarray, launch: Callable[[], None], tuned: bool = False
) -> Callable[[], object]:
    """What a careful user writes around a plain engine: OpenCV scales, and NumPy writes straight to pinned memory."""
    import cv2

    planes, output = session.inputs[0].array[0], session.outputs[0].array[0]
    side, (height, width) = planes.shape[-1], frame.shape[:2]
    gains, offsets = (np.full(3, 1 / 255, "f4"), None) if kind == "detector" else (1 / 255 / _STD, -_MEAN / _STD)
    if kind == "classifier":
        frame = frame[:, (width - height) // 2 : (width + height) // 2]
    elif kind == "detector":  # the letterbox's bars are written once
        planes[:], rows = 114 / 255, side * height // width
        planes = planes[:, (side - rows) // 2 : (side + rows) // 2]

    def decode() -> object:
        if kind == "segmenter":
            return tuned_argmax(output) if tuned else output.argmax(0)
        if kind == "classifier":
            scores = np.exp(output - output.max())
            best = np.argpartition(-scores, 5)[:5]
            return best[np.argsort(-scores[best])], scores[best] / scores.sum()
        scores = output[4:].max(0)
        live = np.flatnonzero(scores > 0.25)
        boxes, classes = output[:4, live].T * (width / side), output[4:, live].argmax(0)
        boxes[:, :2] += classes[:, None] * 4096 - boxes[:, 2:] / 2
        return boxes[cv2.dnn.NMSBoxes(boxes, scores[live], 0.25, 0.45, top_k=300)]

    def run() -> object:
        for index, channel in enumerate(cv2.split(cv2.resize(frame, planes.shape[:0:-1]))[::-1]):
            np.multiply(channel, gains[index], out=planes[index], dtype=np.float32)
            if offsets is not None:
                planes[index] += offsets[index]
        session.upload()
        launch()
        session.download()
        return decode()

    return run


def camera_pipeline(session: Session, frame: np.ndarray, launch: Callable[[], None]) -> Callable[[], object]:
    """The steps of the exported infer.py."""

    def run() -> object:
        session.cuda.memcpy_htod_async(session.inputs[0].address, frame, session.stream)
        launch()
        session.download()
        return [buffer.array.copy() for buffer in session.outputs]

    return run


def wall_ms(run: Callable[[], object]) -> float:
    times, deadline = [], time.perf_counter() + _SECONDS
    while (started := time.perf_counter()) < deadline:
        run()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def in_turns(timers: dict[str, Callable[[], float]]) -> dict[str, float]:
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(_ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in timers}


def main(engines: dict[str, str], kind: str = "", frame: str = "") -> dict[str, float]:
    """The median GPU time of each engine; with `frame`, the time to its result through a peer and a camera engine."""
    library = Library("tensorrt", lambda message: None, "")
    loaded = {name: load(library, path) for name, path in engines.items()}
    if not frame:
        return in_turns({name: lambda it=it: measure(*it, _SECONDS, True)["median_ms"] for name, it in loaded.items()})
    peer, ours, picture = loaded["peer"][0], loaded["camera"][0], np.load(frame)
    peer_graph, our_graph = (CudaGraph(session.stream.handle, session.try_enqueue) for session in (peer, ours))
    pinned = ours.inputs[0].array
    pinned[0] = picture
    pipelines = {
        "peer": host_pipeline(kind, peer, picture, peer.enqueue),
        "peer with a graph": host_pipeline(kind, peer, picture, peer_graph.launch),
        "tuned peer": host_pipeline(kind, peer, picture, peer.enqueue, tuned=True),
        "ours": camera_pipeline(ours, picture, our_graph.launch),
        "ours from pinned memory": camera_pipeline(ours, pinned, our_graph.launch),
    }
    return in_turns({name: lambda run=run: wall_ms(run) for name, run in pipelines.items()})


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))), flush=True)
    os._exit(0)  # PyCUDA aborts at exit while its context is still current
