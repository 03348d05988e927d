"""A model that is being worked on, with the temporary files and the reference that belong to it."""

import contextlib
import dataclasses
import functools
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import onnx

from core.engine.client import RunnerClient
from core.errors import MissingRequirement
from core.events import Diagnosed, Emit, ShapesChosen, Stage, StageStarted
from core.model.interface import output_specs
from core.model.load import ModelFile, load_model
from core.model.usage import baked_batches, input_uses
from core.model.workbench import Workbench
from core.record import ModelIdentity
from core.repair.findings import Diagnosis
from core.repair.parser import Parser
from core.repair.repair import Ranges, Repaired, Repairer, check_codes
from core.repair.stand_ins import stand_ins
from core.repair.targets import Target, find_target, target_of
from core.settings import Precision, Settings, check_settings
from core.shapes.plan import plan_shapes
from core.shapes.ranges import ShapeRequest
from core.shapes.roles import usual_sizes
from core.tensorflow.client import TensorFlowModel
from core.tensorflow.sources import kind_of
from core.verify.evaluator import EvaluationFailed, Evaluator
from core.verify.judge import Standard, judge, standard_for
from core.verify.reference import Reference, Runnable
from core.verify.verdict import Status, Verdict, not_run


class Subject:
    def __init__(
        self, source: ModelFile, workbench: Workbench, evaluator: Evaluator, emit: Emit, original: Runnable | None
    ) -> None:
        self.workbench = workbench
        self.model, weights_sha256 = workbench.adopt(source)
        self.identity = ModelIdentity(source.path.absolute(), source.sha256, weights_sha256)
        self.files = (source.path, *source.weight_files)
        self.uses = input_uses(self.model)
        self._evaluator = evaluator
        self._emit = emit
        self._original = original

    @functools.cached_property
    def reference(self) -> Reference:
        return Reference(self.model, self.uses, self._evaluator, stand_ins(self.model, self.workbench), self._original)

    def standard(self, precision: Precision, padded: Mapping[str, int]) -> Standard:
        return standard_for(self.model, precision, padded, self.reference.source)

    def choose_shapes(self, requests: Sequence[ShapeRequest]) -> Ranges:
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

    def prepare(self, settings: Settings, runner: RunnerClient) -> Repaired:
        """Chooses shapes and repairs."""
        check_codes(settings.skip)
        ranges = self.choose_shapes(settings.shapes)
        target, is_installed = _choose_target(settings, runner)
        if settings.repair:
            self._emit(StageStarted(Stage.REPAIR, target.name))
            parser = Parser(runner, self.workbench) if is_installed else None
            repaired = Repairer(self.model, self.workbench, target, parser, self._compare).repair(ranges, settings.skip)
        else:
            repaired = Repaired(self.model, ranges, target, Diagnosis(target.name))
        self._emit(ShapesChosen(repaired.ranges))
        self._emit(Diagnosed(repaired.diagnosis))
        return repaired

    def _open(self, model: onnx.ModelProto) -> Runnable:
        """A repaired model may keep an opset that the target knows and ONNX Runtime does not."""
        try:
            return self._evaluator.open(model)
        except EvaluationFailed:
            for stand_in, _ in stand_ins(model, self.workbench):
                return self._evaluator.open(stand_in)
            raise

    def _compare(self, model: onnx.ModelProto, ranges: Ranges, padded: Mapping[str, int]) -> Verdict:
        cases = self.reference.cases(ranges)
        if not cases:
            return not_run(f"The repairs could not be checked. {self.reference.problem}")
        try:
            with contextlib.closing(self._open(model)) as repaired:
                verdict = judge(
                    cases,
                    lambda inputs: (repaired.run(inputs), ()),
                    self.standard(Precision.FP32, padded),
                )
        except EvaluationFailed as error:
            if error.is_unsupported and self.reference.is_outside_runtime:
                return not_run(f"The repairs could not be checked, because ONNX Runtime cannot run them: {error}.")
            return Verdict(Status.WRONG, f"With it, the model does not run: {error}.")
        return dataclasses.replace(verdict, reason=f"Checked in ONNX Runtime. {verdict.reason}")


def _choose_target(settings: Settings, runner: RunnerClient) -> tuple[Target, bool]:
    """Also whether its parser can be asked. With a target named, the tables do where TensorRT is missing."""
    try:
        installed = target_of(runner.toolchain)
    except MissingRequirement as failure:
        if not settings.target:
            raise MissingRequirement(
                failure.cause, f"{failure.next_step} To repair without it, choose a target."
            ) from failure
        return find_target(settings.target), False
    target = find_target(settings.target) if settings.target else installed
    return target, target == installed and not runner.toolchain.cannot_build


@contextlib.contextmanager
def open_subject(path: Path, emit: Emit) -> Iterator[Subject]:
    emit(StageStarted(Stage.LOAD))
    with contextlib.ExitStack() as stack:
        workbench = Workbench(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="enginesmith-"))))
        evaluator = stack.enter_context(contextlib.closing(Evaluator(workbench, emit)))
        original = stack.enter_context(contextlib.closing(TensorFlowModel(path, emit))) if kind_of(path) else None
        yield Subject(
            original.to_onnx(workbench.new_path(".onnx")) if original else load_model(path),
            workbench,
            evaluator,
            emit,
            original,
        )


@contextlib.contextmanager
def open_with_runner(path: Path, settings: Settings, emit: Emit) -> Iterator[tuple[Subject, RunnerClient]]:
    """The runner starts while the model is read."""
    check_settings(settings)
    with (
        contextlib.closing(RunnerClient(settings, emit)) as runner,
        open_subject(path, emit) as subject,
    ):
        yield subject, runner
