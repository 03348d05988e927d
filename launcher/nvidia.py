"""Makes sure that some Python has TensorRT and, where engines can run, PyCUDA."""

import glob
import os
import platform
import shutil
import subprocess
import tempfile
from typing import Optional

from core.runner import driver
from core.runner.locate import PYTHON_VARIABLE, TENSORRT_RTX, Installation, candidate_pythons, find_installation
from launcher import apt
from launcher.pythons import NETWORK_REMEDY
from launcher.steps import SetupError, run_step, say, succeeds


def ensure_tensorrt(app_python: str) -> Installation:
    pythons = candidate_pythons(app_python)
    found = find_installation(pythons)
    can_build = found and (found.module == TENSORRT_RTX or driver.driver_installed())
    # Never from pip on a Jetson: only JetPack's own TensorRT matches the board.
    if not can_build and platform.machine() == "x86_64" and not os.environ.get(PYTHON_VARIABLE):
        package = "tensorrt-rtx-cu12" if 12000 <= driver.cuda_version() < 13000 else "tensorrt-rtx"
        run_step("Installing TensorRT-RTX", [app_python, "-m", "pip", "install", package], NETWORK_REMEDY)
        found = find_installation(pythons)
    if not found:
        raise SetupError("TensorRT was not found. On a Jetson, run: sudo apt install nvidia-jetpack")
    say("  Using {} under {}".format(found.module, found.python))
    return found


def ensure_pycuda(python: str, environment: str, again: str = "scripts/setup") -> None:
    """Builds it into our own folder, so that the system's packages stay as they are. `again` is how to retry."""
    if not driver.driver_installed():
        return
    tag = subprocess.check_output([python, "-c", "import sys; print(sys.implementation.cache_tag)"]).split()[-1]
    target = os.path.join(environment, "runner-packages", tag.decode())
    if succeeds([python, "-c", "import sys; sys.path[0] = sys.argv[1]; import numpy, pycuda.driver", target]):
        return
    cuda = _cuda_toolkit()
    if not cuda:
        raise SetupError("Verifying engines needs PyCUDA. Install the CUDA toolkit, then run {}.".format(again))
    has_headers = "import os, sysconfig; os.stat(sysconfig.get_paths()['include'] + '/Python.h')"
    needs = (
        ("python3-pip", succeeds([python, "-m", "pip", "--version"])),
        ("python3-dev", succeeds([python, "-c", has_headers])),
        ("build-essential", shutil.which("g++")),
    )
    missing = [package for package, present in needs if not present]
    if missing:
        apt.install(missing, "Building PyCUDA")
    shutil.rmtree(target, ignore_errors=True)
    _build_pycuda(python, cuda, target, again)


def _build_pycuda(python: str, cuda: str, target: str, again: str) -> None:
    pip, remedy = [python, "-m", "pip"], "Engines will build but not be verified until {} succeeds.".format(again)
    environment = dict(os.environ, PATH=os.pathsep.join([os.path.join(cuda, "bin"), *os.get_exec_path()]))
    with tempfile.TemporaryDirectory() as folder:
        download = [*pip, "download", "--no-deps", "--no-binary", "pycuda", "--dest", folder, "pycuda"]
        run_step("Fetching PyCUDA", download, remedy, environment)
        (archive,) = os.listdir(folder)
        shutil.unpack_archive(os.path.join(folder, archive), os.path.join(folder, "source"))
        (source,) = glob.glob(os.path.join(glob.escape(folder), "source", "*"))
        with open(os.path.join(source, "siteconf.py"), "w") as configuration:
            # cuRAND is not needed, and a slim toolkit lacks it.
            configuration.write("CUDA_ROOT = {!r}\nCUDA_ENABLE_CURAND = False\n".format(cuda))
        # numpy 1.19.5 dies with an illegal instruction on JetPack 4.
        install = [*pip, "install", "--target", target, source, "numpy!=1.19.5"]
        run_step("Building PyCUDA (a few minutes)", install, remedy, environment)


def _cuda_toolkit() -> Optional[str]:
    """JetPack does not put nvcc on PATH."""
    nvcc = shutil.which("nvcc")
    folders = [os.environ.get("CUDA_HOME"), nvcc and os.path.dirname(os.path.dirname(os.path.realpath(nvcc)))]
    folders += ["/usr/local/cuda", *sorted(glob.glob("/usr/local/cuda-*"), reverse=True)]
    return next((folder for folder in folders if folder and os.path.isfile(folder + "/include/cuda.h")), None)
