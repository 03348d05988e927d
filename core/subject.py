"""A model that is being worked on, with the temporary files and the reference that belong to it."""

import contextlib
import functools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from core.events import Emit, ShapesChosen, Stage, StageStarted
from core.model.interface import output_specs
from core.model.load import ModelFile, load_model
from core.model.usage import input_uses
from core.model.workbench import Workbench
from core.record import ModelIdentity
from core.shapes.plan import plan_shapes
from core.shapes.ranges import InputRange, ShapeRequest
from core.verify.evaluator import Evaluator
from core.verify.reference import Reference


class Subject:
    def __init__(self, source: ModelFile, workbench: Workbench, evaluator: Evaluator, emit: Emit) -> None:
        self.workbench = workbench
        self.evaluator = evaluator
        self.model, weights_sha256 = workbench.adopt(source)
        self.identity = ModelIdentity(source.path.absolute(), source.sha256, weights_sha256)
        self.files = (source.path, *source.weight_files)
        self.uses = input_uses(self.model)
        self._emit = emit

    @functools.cached_property
    def reference(self) -> Reference:
        return Reference(self.model, self.uses, self.evaluator)

    def choose_shapes(self, requests: Sequence[ShapeRequest]) -> tuple[InputRange, ...]:
        self._emit(StageStarted(Stage.SHAPES))
        is_dynamic = any(use.sets_shapes or use.spec.static_shape is None for use in self.uses)
        metadata = {entry.key: entry.value for entry in self.model.metadata_props}
        trial = self.reference.trial if is_dynamic else None
        ranges = plan_shapes(self.uses, output_specs(self.model.graph), metadata, requests, trial)
        self._emit(ShapesChosen(ranges))
        return ranges


@contextlib.contextmanager
def open_subject(path: Path, emit: Emit) -> Iterator[Subject]:
    emit(StageStarted(Stage.LOAD))
    with tempfile.TemporaryDirectory(prefix="enginesmith-") as folder:
        workbench = Workbench(Path(folder))
        with contextlib.closing(Evaluator(workbench, emit)) as evaluator:
            yield Subject(load_model(path), workbench, evaluator, emit)
