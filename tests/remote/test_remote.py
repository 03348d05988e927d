import contextlib
import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from core import pipeline
from core.child import ChildDied
from core.engine.client import RunnerClient, probe_toolchain
from core.errors import Cancelled, ConnectionLost, MissingRequirement, UsageError
from core.events import LogLine, Progress, Stage, StageStarted
from core.folders import ROOT, RUNNER_PACKAGES
from core.job import Job
from core.remote import connection, pycuda
from core.remote.hosts import CONFIG_VARIABLE
from core.remote.station import RemoteStation
from core.runner.locate import PYTHON_VARIABLE
from core.runner.protocol import RequestError
from core.settings import Precision, Settings
from core.verify.verdict import Status
from tests import models
from tests.board.jetson import make_jetson
from tests.core.test_runner import compile_plugin, python_36
from tests.processes import wait_until
from tests.remote.sshd import Lab, make_key

RUNNER = "\0core.runner\0"


@pytest.fixture
def lab(tmp_path_factory, monkeypatch):
    with contextlib.closing(Lab(tmp_path_factory.mktemp("lab"))) as lab:
        monkeypatch.setenv(CONFIG_VARIABLE, str(lab.config))
        yield lab


@pytest.fixture
def add(lab, toolchain):
    return lambda name, **environment: lab.add(name, **{PYTHON_VARIABLE: toolchain.python, **environment})


def heavy_model():
    return models.make_model("net (float[1,1200] x) => (float[1,1200] y) { y = MatMul(x, w) }", w=(1200, 1200))


def on(board, **settings):
    return Settings(Precision.FP32, host=board.name, timing=False, rebuild=True, **settings)


def in_mid_build(board, act):
    """An `emit` that freezes the board's runner at its first word of the build, so that it cannot finish, and acts."""
    stages = []

    def emit(event):
        if isinstance(event, StageStarted):
            stages.append(event.stage)
        elif isinstance(event, LogLine) and stages[-1:] == [Stage.BUILD] and not event.text.startswith("Sent"):
            stages.append(None)
            os.kill(board.processes(RUNNER)[0], signal.SIGSTOP)
            act()

    return emit


def test_two_hosts_at_once_end_in_a_table_and_a_third_that_is_off_stops_neither(add, tmp_path):
    nano, orin, off = add("nano"), add("orin"), add("off")
    off.cable.cut()
    (folder := tmp_path / "mes modèles; $(x)").mkdir()
    hosts = ["--host", "nano", "--host", "off", "--host", "orin"]
    argv = [sys.executable, ROOT / "main.py", "convert", models.save(heavy_model(), folder), *hosts]
    with subprocess.Popen([*argv, "--precision", "fp32"], stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: nano.processes(RUNNER) and orin.processes(RUNNER))
        table = process.stdout.read().partition("on each host")[2]
    assert process.returncode == 4
    rows = {words[0]: words[1:] for words in map(str.split, table.splitlines()) if words}
    assert rows["Host"] == ["nano", "off", "orin"] and rows["Precision"] == ["FP32", "–", "FP32"]
    assert {path.name for path in folder.glob("*.engine")} == {"model.nano.engine", "model.orin.engine"}
    assert json.loads((folder / "model.nano.engine.json").read_text())["engine_bytes"] > 5_000_000
    wait_until(lambda: nano.is_tidy() and orin.is_tidy())


def test_the_runner_and_the_model_are_sent_once_unless_the_cache_is_corrupt(add, tmp_path):
    board, path = add("nano"), models.save(heavy_model(), tmp_path)

    def bytes_sent():
        before = board.cable.sent
        assert pipeline.convert(path, on(board), lambda event: None).engine.stat().st_size > 5_000_000
        return board.cable.sent - before

    assert 5_760_000 < bytes_sent() < 6_000_000
    assert bytes_sent() < 25_000
    for cached in [*board.cache.glob("chunks/*"), *board.cache.glob("*.zip")]:
        cached.write_bytes(b"rot")
    assert bytes_sent() > 5_760_000


def test_only_the_new_end_of_the_weights_is_sent(add, tmp_path):
    board, weights, random = add("nano"), tmp_path / "weights.bin", np.random.default_rng(0)
    (tmp_path / "1.onnx").touch()
    with contextlib.closing(RemoteStation("nano", print, print)) as station:
        for more in (9 << 20, 100, 4 << 20):
            with weights.open("ab") as file:
                file.write(random.bytes(more))
            before = board.cable.sent
            place = Path(station.files.send(tmp_path / "1.onnx"))
            assert place.with_name("weights.bin").read_bytes() == weights.read_bytes()
            assert board.cable.sent - before < more + (2 << 20)


@pytest.mark.parametrize("fault", ["cut", "dead"])
def test_a_connection_lost_in_mid_build_leaves_nothing_on_the_board(add, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 3)
    board = add("nano")
    (engine := tmp_path / "earlier.engine").write_bytes(b"earlier")
    emit = in_mid_build(board, board.cable.cut if fault == "cut" else lambda: setattr(board.cable, "is_dead", True))
    with pytest.raises(ConnectionLost, match="connection to nano was lost"):
        pipeline.convert(models.save(heavy_model(), tmp_path), on(board, output=engine), emit)
    assert engine.read_bytes() == b"earlier"
    wait_until(board.is_tidy)


def test_cancel_leaves_nothing_on_the_board(add, tmp_path):
    board = add("nano")
    job = Job("core.pipeline:convert", models.save(heavy_model(), tmp_path), on(board))
    with pytest.raises(Cancelled):
        job.run(in_mid_build(board, job.cancel))
    wait_until(board.is_tidy, 10)


def test_a_crash_on_the_board_is_told_from_a_lost_connection(add, tmp_path):
    board = add("nano")
    with contextlib.closing(RunnerClient(on(board), lambda event: None)) as runner:
        assert runner.toolchain.host == "nano"
        os.kill(pid := board.processes(RUNNER)[0], signal.SIGSTOP)
        path = models.save(models.convnet(), tmp_path)
        with pytest.raises(ChildDied) as death:
            runner.call("parse", 0.5, model=path)
        assert death.value.timed_out and pid not in board.processes()
        assert runner.call("parse", model=path) is None
        with pytest.raises(RequestError, match="unexpected keyword"):  # so the array has reached the runner
            runner.call("parse", values=np.ones((2, 3), np.float16))


def test_a_board_takes_one_job_at_a_time(add):
    add("nano")
    events = []
    first, second = (RemoteStation("nano", print, events.append) for _ in range(2))
    with contextlib.closing(first), contextlib.closing(second):
        first.claim()
        waiter = threading.Thread(target=second.claim)
        waiter.start()
        assert wait_until(lambda: events) == [Progress(0, "waiting for another job on nano")]
        waiter.join(0.3)
        assert waiter.is_alive()
        first.close()
        waiter.join()


def test_a_jetpack_4_board_reports_its_own_facts_under_python_36(add, tmp_path):
    (tmp_path / "python3").symlink_to(python_36())
    add("nano", PATH=f"{tmp_path}:/usr/bin:/bin", **make_jetson(tmp_path / "root"))
    board = probe_toolchain(Settings(host="nano"), print).board
    assert (board.jetpack, board.power_mode, board.offline_cores, board.clocks_pinned) == ("4.6", "5W", 1, False)


def test_pycuda_is_offered_for_a_board_and_a_failed_build_says_how_to_retry(add, toolchain, tmp_path, monkeypatch):
    if not shutil.which("g++"):
        pytest.skip("a missing compiler would be installed")
    compile_plugin(tmp_path, "").rename(tmp_path / "libcuda.so.1")  # enough to pass for a driver
    board = add("nano", LD_LIBRARY_PATH=tmp_path, PIP_NO_INDEX=1)
    lacking = dataclasses.replace(toolchain, host="nano", python=python_36(), pycuda_problem="No module named 'pycuda'")
    assert "nano needs PyCUDA" in pycuda.pycuda_offer(lacking) and not pycuda.pycuda_offer(toolchain)
    monkeypatch.setattr(pycuda, "probe_toolchain", lambda settings, emit: lacking)
    with pytest.raises(MissingRequirement, match=r"not be built on nano.*enginesmith doctor --host nano --install"):
        pycuda.build_pycuda(on(board), print)
    wait_until(board.is_tidy)


@pytest.mark.gpu
def test_an_engine_is_verified_and_timed_on_the_board(add, tmp_path):
    board = add("orin", **{name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONPATH") if name in os.environ})
    board.cache.mkdir(parents=True)
    (board.cache / "runner-packages").symlink_to(RUNNER_PACKAGES)
    path = models.save(models.single("Relu", ["float[1,8]"]), tmp_path)
    record = pipeline.convert(path, Settings(Precision.FP32, host="orin", rebuild=True), lambda event: None).record
    assert record.verdict.status is Status.VERIFIED and record.timings.median_ms > 0
    wait_until(board.is_tidy)


def test_host_keys_are_checked_and_no_password_is_asked_for(add, lab, tmp_path):
    board = add("nano")
    known = lab.known_hosts.read_text()
    for text, said in (("", "not known yet"), (known.replace(board.key, make_key(tmp_path / "other")), "has changed")):
        lab.known_hosts.write_text(text)
        with pytest.raises(ConnectionLost, match=said):
            probe_toolchain(on(board), print)
        assert lab.known_hosts.read_text() == text
    lab.known_hosts.write_text(known)
    (lab.folder / "nano" / "authorized").write_text("")
    with pytest.raises(ConnectionLost, match="ssh-copy-id nano"):
        probe_toolchain(on(board), print)
    assert not board.cache.exists()


def test_a_board_with_no_room_or_no_tensorrt(add, lab, command):
    (add("full").home / ".cache").touch()
    with pytest.raises(MissingRequirement, match="cannot be stored on full"):
        probe_toolchain(Settings(host="full"), print)
    lab.add("bare", **{PYTHON_VARIABLE: "/bin/true"})
    checks = {check["name"]: check for check in command("doctor", "--host", "bare")["checks"]}
    assert "on bare" in checks["TensorRT"]["detail"] and "Memory" in checks


@pytest.mark.parametrize("host", ["-V", "a b", "a;b", "$(a)", "a\nb"])
def test_a_host_is_never_an_option_or_a_command(lab, host):
    with pytest.raises(UsageError, match="not an SSH host"):
        probe_toolchain(Settings(host=host), print)
