"""Finds the input that takes pictures, and proposes a recipe for it."""

import dataclasses
from collections.abc import Sequence

import onnx

from core.errors import UsageError
from core.model.tensors import format_dims
from core.model.usage import InputUse
from core.samples.pictures import PicturePort
from core.samples.recipe import PRESETS, Fit, Recipe
from core.settings import Task
from core.shapes.ranges import InputRange
from core.verify.inputs import channel_axis


def picture_port(uses: Sequence[InputUse], ranges: Sequence[InputRange], recipe: Recipe | None) -> PicturePort | None:
    shapes = {item.name: item.shapes.opt for item in ranges}
    for spec in (use.spec for use in uses if use.spec.name in shapes):
        shape = shapes[spec.name]
        axis = channel_axis(shape)
        if axis is None or len(shape) > 4 or shape[axis] == 4 or spec.dtype == "bool":
            continue
        if recipe and recipe.channels_last not in (None, axis == -1):
            raise UsageError(f"The recipe's layout does not fit {spec.name}, which is {format_dims(shape)}.")
        return PicturePort(spec.name, shape, spec.dtype, axis == -1)
    return None


def propose_recipe(model: onnx.ModelProto, use: InputUse, port: PicturePort, task: Task) -> Recipe:
    """A model does not state its recipe, so this is what models of its kind are most often trained with."""
    if use.takes_raw_pixels or port.dtype == "uint8":
        return PRESETS["raw"]
    if {"stride", "names"} <= {entry.key for entry in model.metadata_props}:  # written by Ultralytics
        return Recipe(Fit.CROP) if task is Task.CLASSIFY else PRESETS["yolo"]
    if port.channels == 1:
        return Recipe()
    if port.channels_last or "tf2onnx" in model.producer_name:
        return PRESETS["tensorflow"]
    if task is Task.DETECT:
        return PRESETS["yolo"]
    return dataclasses.replace(PRESETS["imagenet"], fit=Fit.CROP if task in (Task.CLASSIFY, Task.EMBED) else Fit.RESIZE)
