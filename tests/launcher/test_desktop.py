"""Installing on the desktop, and starting from it on a real X server with nothing but HOME and DISPLAY."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PySide6.QtCore import Qt

from core import desktop, handover
from core.folders import EXAMPLE_MODEL, ROOT
from gui.desktop_offer import DesktopOffer

MAIN = [sys.executable, ROOT / "main.py"]


def needs(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}")


def until(condition):
    deadline = time.monotonic() + 60
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return outcome


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, private_folders):
    folder = tmp_path / 'zoë\'s "home" $x 100%'
    (folder / "Desktop").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder))
    for name in [name for name in os.environ if name.startswith(("XDG_", "DBUS_", "DISPLAY", "WAYLAND_"))]:
        monkeypatch.delenv(name)
    return folder


class Screen:
    def __init__(self, home, display):
        self.environment = {"HOME": str(home), "DISPLAY": display}
        self.started = []

    def start(self, *command, **variables):
        options = {"env": self.environment | variables, "stderr": subprocess.DEVNULL, "start_new_session": True}
        self.started.append(subprocess.Popen(command, **options))
        return self.started[-1]

    def windows(self, title):
        search = [shutil.which("xdotool"), "search", "--onlyvisible", "--name", title]
        return subprocess.run(search, env=self.environment, capture_output=True).stdout.split()


@pytest.fixture
def screen(home):
    needs("Xvfb", "xdotool")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        screen = Screen(home, f":{server.stdout.readline().strip()}")
        yield screen
        for process in screen.started:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        server.terminate()  # which ends any dialog


def test_the_entry_is_valid_opens_models_and_can_be_undone(command, home):
    needs("desktop-file-validate", "update-mime-database", "gio")
    files = [Path(name) for name in command("install-desktop")["files"]]
    assert command("install-desktop")["files"] == list(map(str, files))
    entries = [path for path in files if path.suffix == ".desktop"]
    assert subprocess.check_output(["desktop-file-validate", *entries]) == b""
    assert os.access(home / "Desktop" / "enginesmith.desktop", os.X_OK)

    def opens(name):
        (home / name).write_bytes(b"\0\1")
        kind = subprocess.check_output(["gio", "info", "-a", "standard::content-type", home / name]).split()[-1]
        return b"enginesmith.desktop" in subprocess.check_output(["gio", "mime", kind])

    assert opens("a.onnx") and opens("B.ENGINE")
    assert sorted(command("install-desktop", "--undo")["files"]) == sorted(map(str, files))
    assert not any(path.exists() for path in files) and not opens("a.onnx")
    assert not desktop.should_offer()


def test_a_shortcut_of_the_users_own_is_left_alone(command, home):
    (theirs := home / "Desktop" / "enginesmith.desktop").write_text("mine")
    assert command("install-desktop")["exit_code"] == command("install-desktop", "--undo")["exit_code"] == 0
    assert theirs.read_text() == "mine"


def test_the_entry_starts_the_window_and_a_second_launch_hands_over(command, home, screen, tmp_path):
    needs("gio")
    command("install-desktop")
    entry = home / "Desktop" / "enginesmith.desktop"
    screen.start(shutil.which("gio"), "launch", entry)
    first = until(lambda: screen.windows("^Enginesmith$"))
    screen.start(shutil.which("gio"), "launch", entry, shutil.copy(EXAMPLE_MODEL, tmp_path / "my digits.onnx"))
    assert until(lambda: screen.windows("my digits.onnx")) == first
    assert screen.start(*MAIN).wait(60) == 0


def test_the_entry_keeps_the_search_paths_of_the_terminal(command, screen, tmp_path):
    """TensorRT from an archive is found only through variables that .bashrc sets."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho "$LD_LIBRARY_PATH" > {tmp_path}/seen\n')
    python.chmod(0o755)
    variables = {"ENGINESMITH_PYTHON": str(python), "LD_LIBRARY_PATH": "/opt/Tensor RT/lib:relative"}
    screen.start("/bin/sh", command("install-desktop", env=os.environ | variables)["files"][0])
    assert until(lambda: (tmp_path / "seen").exists() and (tmp_path / "seen").read_text()) == "/opt/Tensor RT/lib\n"


def test_a_window_that_cannot_start_says_why_in_a_dialog_and_keeps_no_script_waiting(screen, tmp_path):
    (tmp_path / "platformdirs.py").write_text("raise ImportError('it is damaged')")
    done = subprocess.run(MAIN, env=screen.environment | {"PYTHONPATH": str(tmp_path)}, capture_output=True, timeout=60)
    assert done.returncode == 4 and b"it is damaged" in done.stderr
    assert until(lambda: screen.windows("^Enginesmith$"))


def test_qts_own_abort_becomes_a_sentence():
    done = subprocess.run(MAIN, env=os.environ | {"QT_QPA_PLATFORM": "absent"}, capture_output=True, text=True)
    assert done.returncode == 4 and done.stderr.startswith("Qt cannot open a window:")


def test_the_first_set_up_shows_its_steps_and_its_failure(screen, tmp_path):
    zenity = tmp_path / "zenity"
    zenity.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/shown\nexec cat >> {tmp_path}/shown\n')
    zenity.chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.defpath}", "PIP_NO_INDEX": "1"}
    variables |= {"ENGINESMITH_ENV": str(tmp_path / "env"), "PIP_CONFIG_FILE": os.devnull}
    assert screen.start(ROOT / "enginesmith", **variables).wait(120) == 4
    until(lambda: "Installing packages failed. Check the network" in (tmp_path / "shown").read_text())
    assert "Creating the environment..." in (tmp_path / "shown").read_text()


def test_a_launch_that_gave_up_opens_nothing_and_a_closed_window_frees_its_place(monkeypatch):
    monkeypatch.setattr(handover, "_ANSWER_SECONDS", 0.05)
    with handover.listen() as frozen:
        assert handover.listen() is None
        assert not handover.hand_over([Path("a.onnx")])
        assert handover.receive(frozen) is None
    assert not handover.hand_over([])
    handover.listen().close()


@pytest.mark.parametrize("answer", ["add_button", "decline_button"])
def test_either_answer_ends_the_offer(qtbot, home, answer):
    assert desktop.should_offer()
    said = []
    qtbot.addWidget(offer := DesktopOffer(said.append))
    offer.show()
    qtbot.mouseClick(getattr(offer, answer), Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: bool(said), timeout=60_000)
    assert offer.isHidden() and not desktop.should_offer()
    assert (home / "Desktop" / "enginesmith.desktop").exists() == (answer == "add_button")
