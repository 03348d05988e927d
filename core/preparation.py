"""The steps that every task shares: choosing shapes, making the model camera-ready, and repairing it."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass

import onnx

from core.camera.wrap import camera_ready
from core.engine.client import RunnerClient
from core.errors import MissingRequirement
from core.events import Diagnosed, Emit, ShapesChosen, Stage, StageStarted
from core.exam import Exam
from core.precision.opset import at_least_opset
from core.repair.findings import Diagnosis
from core.repair.parser import Parser
from core.repair.repair import Ranges, Repaired, Repairer, check_codes
from core.repair.targets import Target, find_target, target_of
from core.settings import Precision, Settings
from core.subject import Subject
from core.verify.evaluator import EvaluationFailed
from core.verify.judge import judge
from core.verify.verdict import Status, Verdict, not_run


@dataclass(frozen=True)
class Prepared:
    subject: Subject
    repaired: Repaired
    exam: Exam

    def at_least_opset(self, opset: int) -> onnx.ModelProto:
        return at_least_opset(self.repaired.model, self.subject.workbench, self.repaired.target, opset)


def prepare(subject: Subject, settings: Settings, runner: RunnerClient, emit: Emit) -> Prepared:
    check_codes(settings.skip)
    ranges = subject.choose_shapes(settings.shapes)
    target, is_installed = _choose_target(settings, runner)
    if settings.camera:
        subject, ranges = camera_ready(subject, ranges, settings, target)
    if settings.repair:
        emit(StageStarted(Stage.REPAIR, target.name))
        parser = Parser(runner, subject.workbench, settings) if is_installed else None
        repairer = Repairer(subject.model, subject.workbench, target, parser, functools.partial(_compare, subject))
        repaired = repairer.repair(ranges, settings.skip)
    else:
        repaired = Repaired(subject.model, ranges, target, Diagnosis(target.name))
    if subject.camera:
        repaired = dataclasses.replace(
            repaired, diagnosis=dataclasses.replace(repaired.diagnosis, camera=subject.camera.interface_change)
        )
    emit(ShapesChosen(repaired.ranges))
    emit(Diagnosed(repaired.diagnosis))
    return Prepared(subject, repaired, Exam(subject, repaired.ranges, repaired.diagnosis.padded_outputs, settings))


def _compare(subject: Subject, model: onnx.ModelProto, ranges: Ranges, padded: Mapping[str, int]) -> Verdict:
    exam = Exam(subject, ranges, tuple(padded.items()), Settings())
    if not exam.cases:
        return not_run(f"The repairs could not be checked. {subject.reference.problem}")
    try:
        with contextlib.closing(subject.open_variant(model)) as repaired:
            verdict = judge(exam.cases, lambda inputs: (repaired.run(inputs), ()), exam.standard(Precision.FP32))
    except EvaluationFailed as error:
        if error.is_unsupported and subject.reference.is_outside_runtime:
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
