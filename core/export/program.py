"""What the Python and C++ programs share: the parts that this engine needs, and no others."""

from typing import Any

from core.export.bundle import Bundle
from core.export.interface import Interface
from core.units import some_of


def start_program(bundle: Bundle) -> dict[str, Any]:
    """Adds the engine, its labels and the notes, and returns the values for the templates."""
    record, interface = bundle.record, bundle.interface
    named = interface.rtx or interface.version >= (8, 5)
    sized_by_data = interface.outputs_vary and not interface.dynamic
    if interface.plugins:
        bundle.notes.append(f"The program loads these plugin libraries: {some_of(interface.plugins)}.")
    if brains := [port.name for port in interface.inputs + interface.outputs if port.dtype == "bfloat16"]:
        bundle.notes.append(f"{some_of(brains)}: bfloat16 travels as uint16, the upper half of each float32.")
    bundle.notes += record.repairs.interface_changes
    return interface.template_values() | {
        "engine": bundle.add_plan(),
        "labels": bundle.add_labels(),
        "rtx": interface.rtx,
        "major": interface.version[0],
        "named": named,
        "dynamic": interface.dynamic,
        "shape_inputs": [port for port in interface.inputs if port.values],
        "growing": named and interface.outputs_vary,  # only a run shows whether the data or the inputs decide
        "graph": record.timings.cuda_graph if record.timings else not sized_by_data,
        "plugins": interface.plugins,
        "loads_libraries": interface.rtx or interface.version >= (8, 6),
        "picture": interface.picture(),
        "camera": record.settings.camera,
        "results": _results(interface),
    }


def _results(interface: Interface) -> str:
    """Which outputs the program can put into words."""
    names = {port.name for port in interface.outputs} if interface.gives_results else set()
    if {"classes", "scores"} <= names:
        return "boxes" if {"boxes", "count"} <= names else "classes"
    return "scores" if interface.class_count else ""
