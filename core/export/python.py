"""A Python program that runs the engine."""

from core.export.bundle import Bundle
from core.export.program import start_program
from core.export.templates import render
from core.folders import RUNNER_PACKAGES


def write(bundle: Bundle) -> None:
    bundle.notes.append(f"Run python3 infer.py with a Python that has {bundle.interface.tensorrt}, PyCUDA and numpy.")
    for package in RUNNER_PACKAGES.glob("*/pycuda"):
        bundle.notes.append(f"To use the PyCUDA that Enginesmith built, set PYTHONPATH to {package.parent}.")
    bundle.add_text("infer.py", render("infer.py", **start_program(bundle)))
