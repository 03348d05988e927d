"""Where Enginesmith's own files are."""

import shutil
import sys
from pathlib import Path

import platformdirs

from core.installation import ROOT as ROOT
from core.installation import SETUP_COMMAND as SETUP_COMMAND

RESOURCES = ROOT / "resources"
EXAMPLE_MODEL = RESOURCES / "examples" / "digits.onnx"


def cache_folder() -> Path:
    return platformdirs.user_cache_path("enginesmith")


def data_folder() -> Path:
    return platformdirs.user_data_path("enginesmith")


# Outside a virtual environment, the prefix is the system's.
RUNNER_PACKAGES = (Path(sys.prefix) if sys.prefix != sys.base_prefix else data_folder()) / "runner-packages"


def copy_of_example() -> Path:
    """The example in the user's own data folder, where its engine can be saved."""
    data_folder().mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(EXAMPLE_MODEL, data_folder() / EXAMPLE_MODEL.name))
