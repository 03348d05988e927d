"""The separate environment that holds TensorFlow and tf2onnx."""

import shutil
import subprocess
import sys
from pathlib import Path

from core.errors import MissingRequirement
from core.events import Emit, LogLine, Severity, Stage, StageStarted
from core.folders import data_folder

_PACKAGES = ("tensorflow>=2.18", "tf-keras", "tf2onnx>=1.17")


class TensorFlowMissing(MissingRequirement):
    """The front ends answer this by offering to install it."""


def python_with_tensorflow(model: Path) -> str:
    if not (_home() / "ready").is_file() or not (_home() / "bin" / "python").exists():
        raise TensorFlowMissing(
            f"{model.name} is a TensorFlow model. Reading it needs TensorFlow and tf2onnx, "
            f"which take about 2.5 GB in {_home()} and change nothing else.",
            "To install them, add --install-tensorflow.",
        )
    return str(_home() / "bin" / "python")


def install(emit: Emit) -> None:
    emit(StageStarted(Stage.LOAD, "installing TensorFlow"))
    home = _home()
    for command in (
        [sys.executable, "-m", "venv", "--clear", str(home)],
        [str(home / "bin" / "python"), "-m", "pip", "install", *_PACKAGES],
    ):
        last = ""
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            for last in process.stdout or ():
                emit(LogLine(Severity.INFO, last.rstrip()))
        if process.returncode:
            shutil.rmtree(home, ignore_errors=True)
            raise MissingRequirement(
                "TensorFlow could not be installed.", "Check the network and the free disk space.", [last.strip()]
            )
    (home / "ready").touch()


def _home() -> Path:
    return data_folder() / "tensorflow"
