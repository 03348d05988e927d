"""Reads the lines of tegrastats, whose fields differ with every board and JetPack."""

import re
from typing import Optional

from .protocol import Message

_MEMORY = re.compile(r"(?<!\S)RAM ([0-9]{1,9})/([1-9][0-9]{0,8})MB")
_LOAD = re.compile(r"(?<!\S)GR3D2?(?:_FREQ)? ([0-9]{1,3})%")
_TEMPERATURE = re.compile(r"(?<!\S)(\w{1,20})@(-?[0-9]{1,3}(?:\.[0-9]{1,6})?)C")
_RAIL = re.compile(r"(?<!\S)([A-Z]\w{0,30}) ([0-9]{1,7})(?:mW)?/[0-9]{1,7}(?:mW)?(?![^\s/])")
_WHOLE_BOARD = ("POM_5V_IN", "VDD_IN", "VIN")
_NOT_SUMMED = ("NC", "VDDQ_VDD2_1V8AO")  # an AGX Orin feeds the second from VIN_SYS_5V0


def parse_line(line: str) -> Optional[Message]:
    """None for a line that is not a sample. Any other field may be missing."""
    memory = _MEMORY.search(line)
    if not memory:
        return None
    used, total = (int(megabytes) << 20 for megabytes in memory.groups())
    loads = [min(int(load), 100) / 100 for load in _LOAD.findall(line)]
    return {
        "memory_used_bytes": min(used, total),
        "memory_bytes": total,
        "gpu_load": sum(loads) / len(loads) if loads else None,
        "celsius": _hottest(line),
        "watts": _power(line),
    }


def _hottest(line: str) -> Optional[float]:
    """A sensor that is switched off says -256, and the PMIC always says 100 or 50."""
    found = (float(degrees) for name, degrees in _TEMPERATURE.findall(line) if name.upper() != "PMIC")
    return max((degrees for degrees in found if -60 < degrees < 150), default=None)


def _power(line: str) -> Optional[float]:
    """The AGX boards have no rail for the whole module, so theirs are added up."""
    rails = {name: int(milliwatts) / 1000 for name, milliwatts in _RAIL.findall(line) if name not in _NOT_SUMMED}
    return next((rails[name] for name in _WHOLE_BOARD if name in rails), sum(rails.values()) if rails else None)
