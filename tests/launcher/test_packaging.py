import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from urllib.parse import quote

import pytest

from core.folders import EXAMPLE_MODEL, ROOT

pytestmark = pytest.mark.index
PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    probe = [sys.executable, *PIP, "download", "--retries=0", "--timeout=5", "--no-deps", "-d", folder, "hatchling"]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("the package index cannot be reached")
    subprocess.run([sys.executable, *PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("enginesmith-*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_gives_a_command_that_converts_outside_the_checkout(wheel, tmp_path, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    environment = tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "ours.pth").write_text(sysconfig.get_path("purelib"))  # saves fetching every dependency again
    url = wheel.as_uri() if source == "wheel" else f"git+file://localhost{quote(str(ROOT))}"  # old pip needs a host
    subprocess.run([environment / "bin/python", *PIP, "install", f"enginesmith[rtx] @ {url}"], check=True)
    assert not {"core", "cli", "gui", "launcher", "resources", "main.py"} & set(os.listdir(packages))

    shutil.copy(EXAMPLE_MODEL, tmp_path / "my model.onnx")
    (tmp_path / "core.py").write_text("raise SystemExit('the user has a module of that name')")
    for words in (["convert", "my model.onnx"], ["export", "my model.engine", "--to", "python", "-o", "out"]):
        subprocess.run([environment / "bin/enginesmith", *words], cwd=tmp_path, check=True)
    assert (tmp_path / "out" / "infer.py").is_file()


# JetPack 5's own Python is too old, so the launcher fetches 3.12 there.
@pytest.mark.parametrize(("python", "glibc"), [("3.12", "2_31"), ("3.10", "2_35"), ("3.12", "2_39")], ids=list("567"))
def test_every_dependency_has_a_wheel_for_each_jetpack(wheel, python, glibc):
    """With uv, because pip judges markers by the machine that it runs on."""
    uv = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if not uv:
        pytest.skip("uv is not installed; scripts/test installs it")
    board = ["--python-version", python, "--python-platform", f"aarch64-manylinux_{glibc}", "--only-binary", ":all:"]
    resolved = subprocess.check_output(
        [uv, "pip", "compile", "-", "--quiet", "--no-header", "--python", sys.executable, *board],
        input=f"enginesmith[rtx] @ {wheel.as_uri()}",
        env=os.environ | {"UV_SYSTEM_CERTS": "1"},
        text=True,
    )
    assert "pyside6-essentials==6.8.0.2" in resolved
    assert "onnxruntime==" in resolved
    assert "\ntensorrt" not in resolved
