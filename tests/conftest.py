import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from core.engine.client import probe_toolchain
from core.folders import ROOT
from core.model.workbench import Workbench
from core.settings import Settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def toolchain():
    return probe_toolchain(Settings(), lambda event: None)


@pytest.fixture(autouse=True)
def private_folders(request, tmp_path_factory, monkeypatch):
    """Keeps tests out of the user's folders, and fails one that leaves a thread, process or temporary file."""
    if request.node.get_closest_marker("gpu"):
        if reason := request.getfixturevalue("toolchain").cannot_run:
            pytest.skip(reason)
    else:  # GPU tests share the user's timing cache, without which they take many minutes
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    threads, children = set(threading.enumerate()), set(children_of(os.getpid()))
    yield
    for thread in set(threading.enumerate()) - threads:
        if not isinstance(thread, threading._DummyThread):
            thread.join(2)
            assert not thread.is_alive()
    assert set(children_of(os.getpid())) <= children
    assert not list(scratch.glob("enginesmith-*"))


@pytest.fixture
def no_gpu(toolchain):
    if toolchain.gpu:
        pytest.skip("checks what happens with no GPU")


@pytest.fixture
def workbench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("workbench"))


@pytest.fixture
def command():
    """Runs the real command line with --json, and returns its document."""

    def run(*arguments, **options):
        argv = [sys.executable, ROOT / "main.py", *map(str, arguments), "--json"]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=600, **options)
        assert "Traceback" not in done.stderr
        document = json.loads(done.stdout)
        assert document["exit_code"] == done.returncode
        return document

    return run


def children_of(pid):
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(status.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(status.parent.name))
        except OSError:
            continue
    return found
