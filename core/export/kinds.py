"""What an engine can be exported as, and what an export returns. The window imports this, so it stays light."""

from dataclasses import dataclass
from pathlib import Path

# Each has a module of its name in this package, with `write(bundle)`.
KINDS = {
    "python": "A Python program that runs the engine",
    "cpp": "A C++ program that runs the engine, with its CMake file",
    "deepstream": "A DeepStream nvinfer configuration and labels",
    "triton": "A Triton model repository",
    "ultralytics": "The engine with the header that Ultralytics reads",
    "plain": "The engine without Ultralytics' header, for any other program",
    "html": "A report in one web page",
}


@dataclass(frozen=True)
class Export:
    files: tuple[Path, ...]
    notes: tuple[str, ...]  # whole sentences: how to use the files, and what to watch for
