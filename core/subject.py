"""A model that is being worked on, with the temporary files and the reference that belong to it."""

import contextlib
import copy
import functools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

from core.camera.options import CameraSetup
from core.engine.client import RunnerClient
from core.events import Emit, Stage, StageStarted
from core.model.cut import cut_model
from core.model.external import extent_of, is_external
from core.model.interface import output_specs
from core.model.load import Glimpse, ModelFile, load_model
from core.model.usage import InputUse, baked_batches, input_uses
from core.model.walk import all_tensors, node_label
from core.model.workbench import Workbench
from core.record import ModelIdentity
from core.repair.stand_ins import stand_ins
from core.settings import Settings, check_settings
from core.shapes.plan import plan_shapes
from core.shapes.ranges import InputRange, ShapeRequest
from core.shapes.roles import usual_sizes
from core.tensorflow.client import TensorFlowModel
from core.tensorflow.sources import kind_of
from core.verify.evaluator import EvaluationFailed, Evaluator
from core.verify.reference import Original, Reference, Runnable


class Subject:
    """A model that has been cut counts as the original from then on."""

    def __init__(
        self,
        source: ModelFile,
        settings: Settings,
        workbench: Workbench,
        evaluator: Evaluator,
        emit: Emit,
        original: Original | None,
    ) -> None:
        self.workbench = workbench
        external = filter(is_external, all_tensors(source.proto)) if source.weight_files else ()
        self.extents = [extent_of(tensor, source.path.parent) for tensor in external]
        self.whole_model, weights_sha256 = workbench.adopt(source)
        self.model = cut_model(self.whole_model, settings.cut_inputs, settings.cut_outputs)
        self.identity = ModelIdentity(source.path.absolute(), source.sha256, weights_sha256)
        self.files = (source.path, *source.weight_files)
        self.watch = source.watch
        self.camera: CameraSetup | None = None
        self._evaluator = evaluator
        self._emit = emit
        self._original = original if self.model is self.whole_model else None

    @functools.cached_property
    def uses(self) -> tuple[InputUse, ...]:
        return input_uses(self.model)

    @functools.cached_property
    def reference(self) -> Reference:
        others = stand_ins(self.model, self.workbench)
        return Reference(self.model, self.uses, self._evaluator, self.workbench, others, self._original)

    def wrapped(self, model: onnx.ModelProto, original: Original, camera: CameraSetup) -> "Subject":
        other = copy.copy(self)
        other.model, other._original, other.camera = model, original, camera
        del other.uses, other.reference
        return other

    def always_float(self, model: onnx.ModelProto) -> tuple[str, ...]:
        """The nodes of one of its variants that stay in FP32 at every precision."""
        scope = self.camera and self.camera.float_scope
        return tuple(label for label in map(node_label, model.graph.node) if label.startswith(scope)) if scope else ()

    def choose_shapes(self, requests: Sequence[ShapeRequest]) -> tuple[InputRange, ...]:
        self._emit(StageStarted(Stage.SHAPES))
        is_dynamic = any(use.sets_shapes or use.spec.static_shape is None for use in self.uses)
        metadata = {entry.key: entry.value for entry in self.model.metadata_props}
        candidates = usual_sizes(
            self.uses, output_specs(self.model.graph), metadata, baked_batches(self.model.graph) if is_dynamic else []
        )
        trial = self.reference.trial if is_dynamic else None
        ranges = plan_shapes(self.uses, candidates, requests, trial)
        if trial and self.reference.problem:  # it broke down part of the way, so the guesses are not checked after all
            return plan_shapes(self.uses, candidates, requests, None)
        return ranges

    def open_variant(self, model: onnx.ModelProto) -> Runnable:
        """A repaired model may keep an opset that the target knows and ONNX Runtime does not."""
        try:
            return self._evaluator.open(model)
        except EvaluationFailed:
            for stand_in, _ in stand_ins(model, self.workbench):
                return self._evaluator.open(stand_in)
            raise


@contextlib.contextmanager
def open_subject(
    path: Path, emit: Emit, settings: Settings | None = None, glimpse: Glimpse | None = None
) -> Iterator[Subject]:
    emit(StageStarted(Stage.LOAD))
    with contextlib.ExitStack() as stack:
        workbench = Workbench(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="enginesmith-"))))
        evaluator = stack.enter_context(contextlib.closing(Evaluator(workbench, emit)))
        foreign = stack.enter_context(contextlib.closing(TensorFlowModel(path, emit))) if kind_of(path) else None
        yield Subject(
            foreign.to_onnx(workbench.new_path(".onnx")) if foreign else load_model(path, glimpse),
            settings or Settings(),
            workbench,
            evaluator,
            emit,
            Original(foreign, "the original model in TensorFlow") if foreign else None,
        )


@contextlib.contextmanager
def open_with_runner(
    path: Path, settings: Settings, emit: Emit, glimpse: Glimpse | None = None
) -> Iterator[tuple[Subject, RunnerClient]]:
    """The runner starts while the model is read."""
    check_settings(settings)
    with (
        contextlib.closing(RunnerClient(settings, emit)) as runner,
        open_subject(path, emit, settings, glimpse) as subject,
    ):
        yield subject, runner
