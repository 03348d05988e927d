"""The plan alone, as trtexec, DeepStream and Triton load it."""

from core.engine.header import plan_offset
from core.export.bundle import Bundle


def write(bundle: Bundle) -> None:
    if not plan_offset(bundle.summary.path):
        bundle.notes.append(f"{bundle.summary.path.name} has no header to remove, so this is a copy.")
    bundle.add_record(bundle.add_plan(f"{bundle.name}-plain.engine"))
    if labels := bundle.add_labels():
        bundle.notes.append(f"A plain engine holds no class names; they are in {labels}.")
