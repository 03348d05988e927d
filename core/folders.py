"""Where Enginesmith's own files are."""

import shutil
import sys
from pathlib import Path

import platformdirs

ROOT = Path(__file__).resolve().parent.parent
RESOURCES = ROOT / "resources"
EXAMPLE_MODEL = RESOURCES / "examples" / "digits.onnx"
RUNNER_PACKAGES = Path(sys.prefix) / "runner-packages"


def cache_folder() -> Path:
    return platformdirs.user_cache_path("enginesmith")


def data_folder() -> Path:
    return platformdirs.user_data_path("enginesmith")


def copy_of_example() -> Path:
    """The example in the user's own data folder, where its engine can be saved."""
    data_folder().mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(EXAMPLE_MODEL, data_folder() / EXAMPLE_MODEL.name))
