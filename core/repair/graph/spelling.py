"""Parameters that are attributes in some opsets and inputs in others."""

from core.repair.graph.nodes import REDUCTIONS

# For each operator, the input slot of each such parameter.
SLOTS: dict[str, dict[str, int]] = {
    "Clip": {"min": 1, "max": 2},
    "DFT": {"axis": 2},
    "Pad": {"pads": 1, "value": 2},
    "Slice": {"starts": 1, "ends": 2, "axes": 3, "steps": 4},
    "Split": {"split": 1},
    "Squeeze": {"axes": 1},
    "TopK": {"k": 1},
    "Unsqueeze": {"axes": 1},
    "Upsample": {"scales": 1},
    **{name: {"axes": 1} for name in REDUCTIONS},
}
SCALARS = ("min", "max", "value", "k", "axis")  # as attributes these are not lists
OF_DATA_TYPE = ("min", "max", "value")
