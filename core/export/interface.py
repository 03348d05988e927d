"""What a program must know to use an engine, worked out from its record."""

import math
import re
from dataclasses import dataclass
from typing import Any

from core.errors import Refused
from core.model.tensors import TensorSpec, format_dims
from core.record import EngineRecord
from core.samples.recipe import Recipe
from core.settings import Task
from core.shapes.ranges import Range, Shape, fixed

# The numpy type that carries each, its C++ type and its size. numpy and plain C++ have no bfloat16.
_TYPES = {
    "float32": ("float32", "float", 4),
    "float16": ("float16", "__half", 2),
    "bfloat16": ("uint16", "uint16_t", 2),
    "int8": ("int8", "int8_t", 1),
    "uint8": ("uint8", "uint8_t", 1),
    "int32": ("int32", "int32_t", 4),
    "int64": ("int64", "int64_t", 8),
    "bool": ("bool", "bool", 1),
}


class Port:
    """An input or output. A size that varies is -1."""

    def __init__(self, spec: TensorSpec, shapes: Range | None = None, values: Range | None = None) -> None:
        if spec.dtype not in _TYPES or spec.dims is None:
            raise Refused(
                f"{spec.name} is {spec.type_text}, which no export handles.", "Cast it to float in the model."
            )
        self.name, self.dtype = spec.name, spec.dtype
        self.carrier, self.c_type, self.item_size = _TYPES[spec.dtype]
        self.dims = tuple(size if isinstance(size, int) else -1 for size in spec.dims)
        self.shape_text = format_dims([None if size < 0 else size for size in self.dims])
        self.shapes = shapes or fixed(self.dims)
        self.values = values  # for an input whose values set shapes


@dataclass(frozen=True)
class Picture:
    """The input that takes pictures, and what a program must do to them first."""

    port: Port
    recipe: Recipe
    channels_last: bool
    channels: int
    height: int
    width: int
    assumed: bool  # the record has no recipe

    @property
    def shape(self) -> Shape:
        """The usual size, in the smallest batch."""
        return self.port.shapes.min[:-3] + self.port.shapes.opt[-3:]

    @property
    def normalises(self) -> bool:
        return self.recipe.gain != [1, 1, 1] or any(self.recipe.offset)


class Interface:
    def __init__(self, record: EngineRecord) -> None:
        ranges = {item.name: (item.shapes, item.values) for item in record.ranges}
        self.record = record
        self.inputs = [Port(spec, *ranges.get(spec.name, ())) for spec in record.inputs]
        self.outputs = [Port(spec) for spec in record.outputs]
        self.plugins = [str(path) for path in record.settings.plugins]
        self.rtx = "RTX" in record.tensorrt
        numbers = re.search(r"([0-9]{1,3})\.([0-9]{1,3})", record.tensorrt)
        if not numbers or not self.outputs:
            raise Refused("The engine's record names no TensorRT version or no outputs.", "Convert the model again.")
        self.version = (int(numbers[1]), int(numbers[2]))
        self.tensorrt = f"TensorRT{'-RTX' * self.rtx} {numbers[0]}"

    @property
    def dynamic(self) -> bool:
        return any(-1 in port.dims or port.values for port in self.inputs)

    @property
    def outputs_vary(self) -> bool:
        return any(-1 in port.dims for port in self.outputs)

    @property
    def gives_results(self) -> bool:
        """Its outputs are a camera engine's classes, mask or boxes, not the model's own."""
        camera = self.record.settings.camera
        names = {spec.name for spec in self.record.outputs}
        return camera is not None and not camera.raw and (names == {"mask"} or {"classes", "scores"} <= names)

    @property
    def class_count(self) -> int:
        """For a classifier whose one output holds a score for each class; otherwise 0."""
        sizes = self.outputs[0].dims[1:]
        is_scores = self.record.task is Task.CLASSIFY and len(self.outputs) == 1 and not self.gives_results
        return math.prod(sizes) if is_scores and sizes and -1 not in sizes else 0

    def picture(self, otherwise: Recipe | None = None) -> Picture | None:
        """`otherwise` stands in for a recipe that the record lacks."""
        camera = self.record.settings.camera
        known = Recipe(bgr=camera.bgr, channels_last=True, scale=1.0) if camera else self.record.recipe
        if not (recipe := known or otherwise):
            return None
        layouts = (False, True) if recipe.channels_last is None else (recipe.channels_last,)
        for port in sorted(self.inputs, key=lambda port: -math.prod(port.shapes.opt)):
            for last in layouts if len(port.dims) in (3, 4) else ():
                first, second, third = port.shapes.opt[-3:]
                channels, height, width = (third, first, second) if last else (first, second, third)
                if channels in (1, 3):
                    return Picture(port, recipe, last, channels, height, width, assumed=not known)
        return None

    def template_values(self) -> dict[str, Any]:
        """What every template may use."""
        dla_core = self.record.settings.dla_core
        return {"tensorrt": self.tensorrt, "inputs": self.inputs, "outputs": self.outputs, "dla_core": dla_core}


def refuse_rtx(consumer: str, is_rtx: bool) -> None:
    if is_rtx:
        raise Refused(
            f"{consumer} cannot load an engine from TensorRT-RTX.",
            f"Convert the model with the TensorRT that {consumer} uses, through --python or --host.",
        )
