"""The engine behind the header from which Ultralytics learns its task, size and class names."""

import math
from typing import Any

from core.engine.header import MAX_WRAPPER_BYTES, encode_wrapper, read_header
from core.errors import Refused, UsageError
from core.export.bundle import Bundle
from core.export.interface import Interface, Picture, refuse_rtx
from core.export.labels import model_metadata
from core.samples.recipe import PRESETS

_USE_PYTHON = "Export it as a Python program instead."
_USUAL_STRIDE = 32


def write(bundle: Bundle) -> None:
    header = read_header(bundle.summary.path)
    refuse_rtx("Ultralytics", bool(header and header.is_rtx))
    wrapper = model_metadata(bundle.summary)
    if bundle.summary.record or bundle.summary.record_problem:
        wrapper = _describe(bundle.interface, wrapper, len(bundle.labels))
    if not bundle.labels:
        raise UsageError("Ultralytics needs class names, and this engine has none.", "Give them with --labels.")
    encoded = encode_wrapper(wrapper | {"names": dict(enumerate(bundle.labels))})
    if len(encoded) > MAX_WRAPPER_BYTES:
        raise Refused(f"The header would be larger than {MAX_WRAPPER_BYTES >> 20} MiB.", "Use shorter class names.")
    name = bundle.add_plan(f"{bundle.name}-ultralytics.engine", encoded)
    bundle.add_record(name)
    bundle.notes.append(f'Load it with YOLO("{name}"). Other programs need the plain engine.')
    if bundle.summary.record and bundle.interface.dynamic:
        bundle.notes.append("Predict with rect=False, or Ultralytics may choose sizes outside the engine's range.")
    if "task" not in wrapper:
        bundle.notes.append("With no record the header holds only names, so give Ultralytics task= and imgsz= too.")


def _describe(interface: Interface, metadata: dict[str, Any], classes: int) -> dict[str, Any]:
    """The model's own keys, with the sizes that the engine was really built for."""
    picture = _check_input(interface)
    settings, first = interface.record.settings, interface.outputs[0].dims
    task = metadata.get("task")
    if not task and len(interface.outputs) == 1:
        is_yolo = len(first) == 3 and first[1] == 4 + classes
        task = "classify" if interface.class_count else "detect" if is_yolo else None
    if not task or settings.cut_inputs or settings.cut_outputs:
        raise Refused("Ultralytics would misread these outputs: they are not those of one of its models.", _USE_PYTHON)
    if interface.outputs_vary and not interface.dynamic:
        raise Refused("Ultralytics cannot size an output that depends on the data.", _USE_PYTHON)
    arguments = metadata["args"] if isinstance(metadata.get("args"), dict) else {}
    batch = picture.port.shapes.max[0]
    return (
        {"stride": _USUAL_STRIDE}
        | {key: value for key, value in metadata.items() if key != "dla"}
        | {"task": task, "batch": batch, "imgsz": [picture.height, picture.width], "channels": picture.channels}
        | {"args": arguments | {"batch": batch, "dynamic": -1 in picture.port.dims[2:]}}
        | ({} if settings.dla_core is None else {"dla": settings.dla_core})
    )


def _check_input(interface: Interface) -> Picture:
    if interface.record.settings.camera:
        raise Refused("Ultralytics would prepare frames that this engine prepares itself.", "Convert without --camera.")
    picture = interface.picture(otherwise=PRESETS["yolo"])
    if (
        not picture
        or picture.channels_last
        or [(port.name, len(port.dims), port.dtype[:5]) for port in interface.inputs] != [("images", 4, "float")]
    ):
        raise Refused("Ultralytics feeds only one input, named images, of floats in NCHW order.", _USE_PYTHON)
    recipe = picture.recipe
    if recipe.bgr or any(recipe.offset) or not all(math.isclose(gain, 1 / 255, rel_tol=1e-4) for gain in recipe.gain):
        raise Refused(f"Ultralytics feeds RGB from 0 to 1, but this engine's recipe is {recipe}.", _USE_PYTHON)
    return picture
