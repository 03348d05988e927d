"""A configuration for DeepStream's nvinfer, with labels and, for YOLO, a parser of its boxes."""

import dataclasses
import math
from dataclasses import dataclass

from core.errors import Refused
from core.export.bundle import Bundle
from core.export.interface import Interface, Picture, refuse_rtx
from core.export.labels import model_metadata
from core.export.templates import render
from core.samples.recipe import PRESETS, Fit, Recipe
from core.settings import Precision, Task
from core.units import some_of

_MODES = {Precision.INT8: 1, Precision.FP16: 2}
_PARSER = "libparse_boxes.so"


@dataclass(frozen=True)
class _Reading:
    """How nvinfer is to read the outputs."""

    properties: dict[str, object]
    note: str
    label_separator: str = "\n"
    boxes: str = ""  # "rows" or "columns", where our parser reads them


def write(bundle: Bundle) -> None:
    interface, record = bundle.interface, bundle.record
    refuse_rtx("DeepStream", interface.rtx)
    metadata = model_metadata(bundle.summary)
    picture = _check_input(interface, PRESETS["yolo"] if "stride" in metadata else Recipe())
    _check_outputs(interface)
    reading = _reading(interface, picture, metadata.get("task") == "detect", len(bundle.labels))
    libraries = [_PARSER] * bool(reading.boxes) + interface.plugins
    if not all(library.isprintable() for library in libraries):
        raise Refused("A plugin's path has a character that nvinfer cannot read.", "Rename it and convert again.")
    bundle.labels = tuple(label.replace(";", ",") for label in bundle.labels)  # nvinfer splits lines there
    values = interface.template_values() | {
        "engine": bundle.add_plan(),
        "labels": bundle.add_labels(f"{bundle.name}-nvinfer-labels.txt", reading.label_separator),
        "mode": _MODES.get(record.precision, 0),
        "library": libraries[0].replace("\\", "\\\\") if libraries else "",
        "picture": picture,
        "reading": reading,
    }
    config = f"{bundle.name}-nvinfer.txt"
    bundle.add_text(config, render("nvinfer.txt", **values))
    for name in ("parse_boxes.cpp", "Makefile") if reading.boxes else ():
        bundle.add_text(name, render(name, **values))
    bundle.notes += [f"Give {config} to nvinfer as its config-file-path.", reading.note, *_differences(picture)]
    if libraries[1:]:
        bundle.notes.append(f"nvinfer loads only one library, so add to LD_PRELOAD: {some_of(libraries[1:])}.")


def _check_input(interface: Interface, likely: Recipe) -> Picture:
    picture = interface.picture(otherwise=likely)
    if not picture or len(interface.inputs) != 1 or len(picture.port.dims) != 4:
        taken = some_of([f"{port.name} ({port.shape_text})" for port in interface.inputs])
        raise Refused(
            f"nvinfer feeds one batch of pictures and nothing else, but this engine takes {taken}.",
            "Export it for Triton, which DeepStream reaches through nvinferserver.",
        )
    if picture.port.dtype != "float32":
        raise Refused(
            f"nvinfer writes float32 pixels, which this engine would read as {picture.port.dtype}.",
            "Convert the model without --camera."
            if interface.record.settings.camera
            else "Give the model a float32 input.",
        )
    recipe = picture.recipe
    gains = recipe.gain[: picture.channels]
    if min(gains) <= 0:
        raise Refused("nvinfer cannot scale pixels by a negative number.", "Put that step into the model.")
    if not math.isclose(min(gains), max(gains)):
        even = round(sum(recipe.std) / 3, 4)
        raise Refused(
            f"nvinfer has one scale for all channels, but the recipe divides them by {':'.join(map(str, recipe.std))}.",
            "Put that division into the model or, if their mean is near enough, convert with "
            f"--recipe {dataclasses.replace(recipe, std=(even, even, even))}",
        )
    return picture


def _check_outputs(interface: Interface) -> None:
    for port in interface.outputs:
        if port.dtype in ("bfloat16", "bool"):
            raise Refused(f"{port.name} is {port.dtype}, a type that nvinfer lacks.", "Cast it to float in the model.")
        batch, *sizes = interface.inputs[0].dims
        if (-1 in port.dims[1:] and -1 not in sizes) or (port.dims[:1] == (-1,) and not interface.dynamic):
            raise Refused(
                f"The size of {port.name} depends on the data, but nvinfer sizes its buffers beforehand.",
                "Cut the model before that step with --cut-output, or export it for Triton.",
            )
        if not port.dims or port.dims[0] != batch:
            raise Refused(
                f"nvinfer takes the first axis of every output for the batch, but {port.name} is {port.shape_text}.",
                "Give it a batch axis in the model, or export it for Triton.",
            )


def _reading(interface: Interface, picture: Picture, is_yolo: bool, classes: int) -> _Reading:
    """DeepStream's own parsers check little, so each is chosen only for the outputs that it was written for."""
    output, record = interface.outputs[0], interface.record
    sizes = output.dims[1:]
    if len(interface.outputs) == 1 and output.dtype == "float32" and not interface.gives_results:
        if interface.class_count and sizes[0] == interface.class_count:
            return _Reading(
                {"network-type": 1, "classifier-threshold": 0},
                "The confidence is the highest raw score: a probability only if the model ends in Softmax.",
                label_separator=";",
            )
        if is_yolo and classes and len(sizes) == 2 and (sizes[1] == 6 or sizes[0] == 4 + classes):
            final = sizes[1] == 6  # its boxes are already suppressed
            properties: dict[str, object] = {"network-type": 0, "num-detected-classes": classes}
            properties |= {"parse-bbox-func-name": "ParseBoxes", "cluster-mode": 4 if final else 2}
            return _Reading(
                properties, "First run make there, to build the parser.", boxes="rows" if final else "columns"
            )
        if record.task is Task.SEGMENT and len(sizes) == 3:
            for last, (channels, *area) in enumerate((sizes, (sizes[2], *sizes[:2]))):
                if area == [picture.height, picture.width] and channels > 0:
                    properties = {
                        "network-type": 2,
                        "num-detected-classes": channels,
                        "segmentation-output-order": last,
                    }
                    return _Reading(
                        properties | {"segmentation-threshold": 0.5 if channels == 1 else 0},
                        "DeepStream compares the raw scores with segmentation-threshold, which suits probabilities.",
                    )
    return _Reading(
        {"network-type": 100, "output-tensor-meta": 1},
        "No DeepStream parser is known to fit these outputs, so each frame carries them as NvDsInferTensorMeta.",
    )


def _differences(picture: Picture) -> list[str]:
    recipe, notes = picture.recipe, []
    if picture.assumed:
        notes.append("The record has no recipe, so RGB from 0 to 1 is assumed. If not, convert again with --recipe.")
    if recipe.fit is Fit.CROP:
        notes.append("nvinfer stretches each picture, where the recipe crops its centre.")
    if recipe.fit is Fit.LETTERBOX and recipe.pad:
        notes.append(f"nvinfer pads with black, where the recipe pads with {recipe.pad}; scores may move a little.")
    return notes
