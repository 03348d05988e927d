import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from core import pipeline
from core.board.lean import LeanRetry
from core.child import ChildDied
from core.engine.builder import build_engine
from core.engine.client import PATIENCE_VARIABLE, RunnerClient
from core.errors import Failure, MissingRequirement, Refused
from core.events import Note, Stage, StageStarted
from core.folders import ROOT
from core.precision.plan import Plan
from core.record import read_record
from core.runner.process import Process, code_command
from core.runner.station import Station
from core.settings import Precision
from core.subject import open_with_runner
from core.verify.verdict import Status
from tests import models
from tests.processes import wait_until

DEADLY = pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV], ids=lambda number: number.name)
ON_GPU = pytest.mark.gpu


@pytest.fixture
def strike(scene, monkeypatch):
    """Signals the real runner as it is given a command."""

    def arrange(command, number, times=1):
        call, struck = Station.call, []

        def call_and_strike(station, name, *rest):
            if name == command and len(struck) < times:
                struck.append(pid := wait_until(scene.runners)[0])
                os.kill(pid, number)
            return call(station, name, *rest)

        monkeypatch.setattr(Station, "call", call_and_strike)
        return struck

    return arrange


def outcome_of(scene):
    """All that the user is told, and the conversion if there is one."""
    try:
        conversion = pipeline.convert(scene.model, scene.settings, lambda event: None)
    except Failure as failure:
        assert failure.next_step and "did not expect" not in failure.cause
        assert scene.files().items() >= scene.before.items()
        return " ".join([failure.cause, *failure.details]), None
    record = conversion.record
    if conversion.engine:
        assert read_record(scene.engine).verdict.status is record.verdict.status
    else:
        assert scene.files() == scene.before
    return " ".join([record.verdict.reason, *(note.text for note in record.notes)]), conversion


@DEADLY
@pytest.mark.parametrize("stage", [Stage.SHAPES, Stage.REPAIR, Stage.BUILD, Stage.SAVE], ids=lambda stage: stage.value)
def test_a_runner_that_dies_between_requests_is_replaced(scene, monkeypatch, stage, number):
    clients, start = [], RunnerClient._start
    monkeypatch.setattr(RunnerClient, "_start", lambda client: clients.append(client) or start(client))

    def kill(event):
        if isinstance(event, StageStarted) and event.stage is stage and wait_until(lambda: clients)[0].toolchain:
            os.kill(scene.runners()[0], number)
            wait_until(lambda: not clients[0]._station.is_running())

    assert (
        pipeline.convert(scene.model, scene.settings, kill).record.engine_sha256
        == read_record(scene.engine).engine_sha256
    )


@DEADLY
def test_a_runner_that_dies_as_it_starts(scene, strike, number):
    strike("start", number)
    assert f"does not start: {number.name}" in outcome_of(scene)[0]


@DEADLY
@pytest.mark.parametrize("command", ["parse", "build", *(pytest.param(name, marks=ON_GPU) for name in ("load", "run"))])
def test_a_runner_that_dies_in_a_request_is_explained(scene, strike, command, number):
    struck = strike(command, number, times=99)
    said, conversion = outcome_of(scene)
    assert struck and (number.name in said or "memory ran out" in said)
    assert not conversion or conversion.record.verdict.status is not Status.VERIFIED


@ON_GPU
@DEADLY
def test_a_runner_that_dies_while_timing_leaves_a_verified_engine(scene, strike, number):
    strike("measure", number, times=99)
    said, conversion = outcome_of(scene)
    assert "could not be timed" in said and conversion.record.verdict.status is Status.VERIFIED


@pytest.mark.parametrize("kills", [1, 9])
def test_a_build_killed_for_memory_is_tried_once_more_with_less(scene, strike, kills):
    events, struck = [], strike("build", signal.SIGKILL, kills)
    with open_with_runner(scene.model, scene.settings, events.append) as (subject, runner):
        ranges, retry = subject.choose_shapes(()), LeanRetry(runner.toolchain, events.append)

        def build(settings):
            return build_engine(runner, subject.workbench, Plan(Precision.FP32, subject.model), ranges, settings)

        with pytest.raises(Refused, match="memory ran out") if kills > 1 else contextlib.nullcontext():
            assert [retry.run(build, scene.settings).workspace_bytes for _ in range(2)] == [128 << 20] * 2
    assert len(struck) == min(kills, 2)
    (note,) = (event for event in events if isinstance(event, Note))
    assert "tried again with a workspace of 128 MiB" in note.text and note.important


def test_a_hung_build_is_ended(scene, strike, monkeypatch):
    monkeypatch.setenv(PATIENCE_VARIABLE, "2")
    strike("build", signal.SIGSTOP)
    assert "hung while building" in outcome_of(scene)[0]


@pytest.mark.parametrize(
    ("step", "patience", "hangs"),
    [
        ("sum(range(10**5))", 0.5, False),
        ("time.sleep(0.05); channel.send({'event': 'log'})", 0.5, False),
        ("time.sleep(0.05)", 0.5, True),
        ("sum(range(10**5))", 0.02, True),
    ],
    ids=["silent but working", "idle but talking", "idle and silent", "spinning"],
)
def test_the_watchdog_tells_slow_from_hung(step, patience, hangs):
    code = f"""import time; from core.runner.protocol import *
def work(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end: {step}
channel = connect_to_parent(); serve(channel, {{'work': work}})"""
    with contextlib.closing(Process(code_command(sys.executable, code), print)) as child:
        child.call("work", {"seconds": 0})
        try:
            child.call("work", {"seconds": 60 if hangs else 1.2}, patience=patience)
        except ChildDied as death:
            assert death.timed_out and hangs
        else:
            assert not hangs


def test_a_full_temporary_disk_is_not_blamed_on_the_model(scene, monkeypatch):
    place = RunnerClient._place
    monkeypatch.setattr(
        RunnerClient, "_place", lambda c, file: "/dev/full" if hasattr(file, "path") else place(c, file)
    )
    with pytest.raises(MissingRequirement, match="No space left"):
        pipeline.convert(scene.model, scene.settings, lambda event: None)
    assert scene.files() == scene.before


def test_killing_the_command_takes_even_a_frozen_runner_with_it(scene, tmp_path_factory):
    slow = models.save(models.slow_model(), tmp_path_factory.mktemp("slow"))
    with subprocess.Popen([sys.executable, ROOT / "main.py", "convert", slow, "-o", scene.engine]) as command:
        runner, worker = wait_until(scene.runners)[0], wait_until(lambda: scene.processes("ort_worker"))[0]
        for pid, library in ((runner, "tensorrt"), (worker, "onnxruntime")):
            wait_until(lambda pid=pid, library=library: library in Path(f"/proc/{pid}/maps").read_text())
        os.kill(runner, signal.SIGSTOP)
        command.kill()
    scene.wait_until_tidy()
    assert scene.files() == scene.before
