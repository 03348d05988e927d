import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from core.folders import EXAMPLE_MODEL, ROOT
from core.runner.locate import Installation
from launcher import apt, nvidia, pythons
from launcher.steps import SetupError, run_step


def test_the_readmes_convert_command_works_from_another_folder_through_a_link(tmp_path):
    if not (Path(sys.prefix) / "ready").is_file():
        pytest.skip("these tests are not running in the launcher's environment")
    (line,) = re.findall(r"^\./enginesmith convert resources/\S+", (ROOT / "README.md").read_text(), re.M)
    (tmp_path / "enginesmith").symlink_to(ROOT / "enginesmith")
    shutil.copytree(
        EXAMPLE_MODEL.parent, tmp_path / "resources" / "examples", ignore=shutil.ignore_patterns("*.engine*")
    )
    environment = os.environ | {"ENGINESMITH_ENV": sys.prefix}
    done = subprocess.run(shlex.split(line), cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert "Preparing" not in done.stderr
    assert (tmp_path / "resources" / "examples" / "digits.engine").is_file()


def test_without_root_the_one_apt_line_is_given(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(apt, "succeeds", lambda command: False)
    with pytest.raises(SetupError, match=r"Run: sudo apt install libxcb-cursor0 libegl1$"):
        apt.install(["libxcb-cursor0", "libegl1"], "The window")


def test_a_failed_step_shows_its_output_and_what_to_do():
    with pytest.raises(SetupError, match=r"no network\s+Installing failed. Try again."):
        run_step("Installing", ["sh", "-c", "echo no network; exit 1"], "Try again.")


@pytest.mark.parametrize(
    ("machine", "found", "installs"),
    [("x86_64", None, True), ("x86_64", Installation("/usr/bin/python3", "tensorrt"), False), ("aarch64", None, False)],
)
def test_tensorrt_comes_from_pip_only_on_a_pc_that_has_none(monkeypatch, machine, found, installs):
    commands = []
    monkeypatch.delenv("ENGINESMITH_PYTHON", raising=False)
    monkeypatch.setattr(nvidia.platform, "machine", lambda: machine)
    monkeypatch.setattr(nvidia.driver, "driver_installed", lambda: True)
    monkeypatch.setattr(nvidia.driver, "cuda_version", lambda: 13000)
    monkeypatch.setattr(nvidia, "find_installation", lambda pythons: found)
    monkeypatch.setattr(nvidia, "run_step", lambda title, command, remedy: commands.append(command[-1]))
    if found:
        assert nvidia.ensure_tensorrt(sys.executable) == found
    else:
        with pytest.raises(SetupError, match="nvidia-jetpack"):
            nvidia.ensure_tensorrt(sys.executable)
    assert commands == ["tensorrt-rtx"] * installs


def test_only_a_python_that_can_run_the_window_is_suitable():
    assert pythons.is_suitable(sys.executable)
    assert not pythons.is_suitable("/bin/false")
