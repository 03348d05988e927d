"""A C++ program that runs the engine."""

from core.export.bundle import Bundle
from core.export.program import start_program
from core.export.templates import render


def write(bundle: Bundle) -> None:
    values = start_program(bundle)
    for name in ("main.cpp", "engine.hpp", *["preprocess.hpp"] * bool(values["picture"]), "CMakeLists.txt"):
        bundle.add_text(name, render(name, **values))
    bundle.notes.insert(
        0, f"In that folder: mkdir build && cd build && cmake .. && make && ./infer ../{values['engine']}"
    )
