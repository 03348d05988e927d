"""Turns a model into a camera-ready one, which is verified against the original plus the recipe."""

import numpy as np
import onnx
from onnx.helper import make_tensor_value_info

from core.camera.frames import FRAMES, add_frames
from core.camera.options import Camera, CameraSetup
from core.camera.results import BOXES_SCOPE, Results, results_for
from core.errors import Refused
from core.exam import Exam
from core.model.interface import input_specs
from core.model.splice import Splicer
from core.precision.opset import at_least_opset
from core.repair.targets import Target
from core.samples.pictures import PicturePort, prepare
from core.samples.recipe import Recipe
from core.settings import Settings
from core.shapes.ranges import InputRange, Range
from core.subject import Subject
from core.verify.inputs import Tensors
from core.verify.reference import Original, Runnable

_OPSET = 13  # from here on, the added nodes are spelled alike


def camera_ready(
    subject: Subject, ranges: tuple[InputRange, ...], settings: Settings, target: Target
) -> tuple[Subject, tuple[InputRange, ...]]:
    """The picture's size is fixed at the optimal one. Its batch keeps its range."""
    exam, camera = Exam(subject, ranges, (), settings), settings.camera
    port, recipe, example = exam.port, exam.recipe, subject.reference.example(ranges)
    original = subject.reference.original
    if not (camera and port and recipe):
        raise Refused("No input of this model takes pictures, so it cannot be camera-ready.", "Leave that setting out.")
    if not (original and example):
        raise Refused(f"A camera-ready engine needs a model that can be run. {subject.reference.problem}")
    frame = camera.size or port.size
    results = None if camera.raw else results_for(exam.reading, example, frame, recipe.place(frame, port.size))

    splicer = Splicer(at_least_opset(subject.model, subject.workbench, target, _OPSET), subject.workbench)
    renamed = {name: splicer.free(name) for name in (FRAMES, *(results.ports if results else ()))}
    inner = PicturePort(renamed.get(port.name, port.name), port.shape, port.dtype, port.channels_last)
    spec = next(spec for spec in input_specs(splicer.graph) if spec.name == inner.name)
    batch = (spec.dims[0] if spec.dims else None) if len(port.shape) == 4 else 1
    frames = make_tensor_value_info(FRAMES, onnx.TensorProto.UINT8, [batch, *frame[::-1], 3])
    splicer.set_ports("input", [frames if item.name == inner.name else item for item in splicer.graph.input])
    add_frames(splicer, inner, recipe, camera)
    splicer.keep(splicer.graph.node)
    if results:
        splicer.scope = "results/"
        results.add_to(splicer, splicer.op("Cast", splicer.graph.output[0].name, to=onnx.TensorProto.FLOAT))
        ports = [make_tensor_value_info(name, kind, [batch, *shape]) for name, (kind, shape) in results.ports.items()]
        splicer.set_ports("output", ports)

    order = "BGR" if camera.bgr else "RGB"
    gives = f"{', '.join(results.ports)}: {results.description}" if results else "the model's own outputs"
    change = f"The engine takes {FRAMES}: {frame[0]}x{frame[1]} {order} pictures as uint8 NHWC. It gives {gives}."
    setup = CameraSetup(recipe, camera, change, BOXES_SCOPE, exam.task.value if results else None)
    host = _OnHost(original, port, recipe, camera, results)
    wrapped = subject.wrapped(splicer.finish(), Original(host, f"{subject.reference.source} with its recipe"), setup)
    return wrapped, tuple(_frame_range(item, port, frame) if item.name == port.name else item for item in ranges)


def _frame_range(item: InputRange, port: PicturePort, frame: tuple[int, int]) -> InputRange:
    shapes = Range(*((shape[0] if len(shape) == 4 else 1, frame[1], frame[0], 3) for shape in item.shapes))
    return InputRange(FRAMES, shapes, guess="" if shapes.is_fixed else item.guess)


class _OnHost:
    """The original model, with the recipe before it and the decoding after it done in NumPy."""

    def __init__(
        self, original: Runnable, port: PicturePort, recipe: Recipe, camera: Camera, results: Results | None
    ) -> None:
        self._original = original
        self._port = port
        self._recipe = recipe
        self._camera = camera
        self._results = results

    def run(self, inputs: Tensors) -> Tensors:
        others = {name: value for name, value in inputs.items() if name != FRAMES}
        frames = inputs[FRAMES][..., ::-1] if self._camera.bgr else inputs[FRAMES]
        batch = np.stack([prepare(frame, self._recipe, self._port) for frame in frames])
        outputs = self._original.run(others | {self._port.name: batch if len(self._port.shape) == 4 else batch[0]})
        return self._results.compute(outputs) if self._results else outputs

    def close(self) -> None:
        self._original.close()
