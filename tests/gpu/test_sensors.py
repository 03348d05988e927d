"""The real sensors: NVML on a PC, tegrastats on a Jetson."""

import contextlib

import numpy as np
import pytest

from core import pipeline
from core.board.energy import measure_energy
from core.board.readings import Reading
from core.engine.client import RunnerClient
from core.engine.exercise import Engine
from core.events import Stage, StageStarted
from core.settings import Precision, Settings
from tests import models

pytestmark = pytest.mark.gpu


def test_a_build_is_charted_and_an_inference_has_an_energy(tmp_path):
    events, settings = [], Settings(Precision.FP32, timing=False, rebuild=True)
    conversion = pipeline.convert(models.save(models.convnet("1,3,16,16"), tmp_path), settings, events.append)
    verified = next(i for i, e in enumerate(events) if isinstance(e, StageStarted) and e.stage is Stage.VERIFY)
    readings = [event for event in events[:verified] if isinstance(event, Reading)]
    print(f"{len(readings)} readings in {conversion.record.build_seconds} s, ending with {readings[-1:]}")
    assert len(readings) >= max(conversion.record.build_seconds / 2, 1)
    last = readings[-1]
    assert 0 < last.memory_used_bytes < last.memory_bytes and last.of_gpu != conversion.record.gpu.shares_memory
    assert 0 <= last.gpu_load <= 1 and 5 < last.celsius < 110 and 1 < last.watts < 1500

    inputs = {"image": np.ones((1, 3, 16, 16), np.float32)}
    with contextlib.closing(RunnerClient(settings, lambda event: None)) as runner:
        timings = Engine(runner, conversion.engine).measure(inputs)
        for use_graph in (timings.cuda_graph, False):
            energy = measure_energy(runner, inputs, use_graph)
            print(f"{energy}, for runs of {timings.median_ms} ms")
            assert 1 < energy.watts < 1500 and 0.1 < energy.joules / energy.watts * 1000 / timings.median_ms < 100
