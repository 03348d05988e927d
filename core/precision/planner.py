"""Proposes plans for a precision, each more careful than the last."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from core.errors import Refused, UsageError
from core.events import Emit, Progress, Stage, StageStarted
from core.precision.int8 import INT8_OPSET, Quantiser, worth_quantising
from core.precision.observe import observe
from core.precision.opset import at_least_opset
from core.precision.plan import Plan
from core.precision.rescue import Rounding, accumulating, out_of_range
from core.precision.search import Search
from core.preparation import Prepared
from core.settings import Precision
from core.verify.evaluator import EvaluationFailed
from core.verify.inputs import Tensors
from core.verify.rounding import rounds_activations

_BF16_OPSET = 22  # the first in which Conv takes it
_MOST_KEPT = 0.3  # of the nodes; past that FP16 gains little
_ROWS_TO_RESCUE_ON = 16
_MORE_TRIES = 2
# Shares of the limits that an imitation may use. Room costs speed, so a first engine that will be judged leaves none.
_WITHOUT_ROOM, _WITH_ROOM = 1.0, 0.7
_MOST_CALIBRATION_BYTES = 1 << 30


class Planner:
    def __init__(self, prepared: Prepared, emit: Emit) -> None:
        self._subject = prepared.subject
        self._repaired = prepared.repaired
        self._exam = prepared.exam
        self._emit = emit

    def plans(self, precision: Precision, own_calibrator: bool = False, share: float = _WITHOUT_ROOM) -> Iterator[Plan]:
        """Each is worked out only when the one before has failed. Raises Refused if there is none."""
        if precision is Precision.INT8 and not rounds_activations(self._subject.model):
            yield from self._int8(own_calibrator, share)
            return
        model = self._at_least(_BF16_OPSET) if precision is Precision.BF16 else self._repaired.model
        plain = Plan(precision, model, always_float=self._subject.always_float(model))
        yield plain
        if precision is Precision.FP16:
            yield from (plan for plan in self._rescues(plain) if plan.keep_float)

    def unconfirmed_plan(self, precision: Precision, own_calibrator: bool = False) -> Plan:
        """The best that the CPU alone can do."""
        first = next(self.plans(precision, own_calibrator, _WITH_ROOM))
        return next(self._rescues(first), first) if precision is Precision.FP16 else first

    def _rescues(self, plain: Plan) -> Iterator[Plan]:
        cases, model, workbench = self._exam.cases, plain.model, self._subject.workbench
        if not cases:
            return
        self._emit(StageStarted(Stage.PRECISION, "nodes that need FP32"))
        try:
            seen = observe(model, workbench, self._subject.open_variant, (case.sample.inputs for case in cases))
            kept = dict.fromkeys(out_of_range(model, workbench, seen.peaks, plain.always_float))
            rounding = Rounding(model, workbench)
            nodes = [node for node in rounding.nodes if node not in kept and node not in plain.always_float]
            standard = self._exam.standard(Precision.FP16)
            search = Search(nodes, rounding.apply, self._subject.open_variant, cases, standard, self._emit)
            search.keep_hardest(_ROWS_TO_RESCUE_ON)
            search.spare_until_accurate(most := max(round(len(nodes) * _MOST_KEPT), 4), _WITH_ROOM)
            yield dataclasses.replace(plain, keep_float=(*kept, *search.spared))
            # The imitation cannot see what a kernel rounds on the way to its result.
            step = max(len(search.spared), len(nodes) // 10, 1)
            for count in (step, most - len(search.spared) - step):
                if count > 0:
                    self._emit(StageStarted(Stage.PRECISION, "more nodes that need FP32"))
                    search.spare(count)
                    wider = dict.fromkeys([*kept, *search.spared, *accumulating(model)])
                    yield dataclasses.replace(plain, keep_float=tuple(wider))
        except EvaluationFailed:  # the engine's own verdict stands
            return

    def _int8(self, own_calibrator: bool, share: float) -> Iterator[Plan]:
        if not self._exam.samples:
            raise UsageError(
                "INT8 needs real samples: ranges measured on made-up inputs give an engine that is fast and wrong.",
                "Give a folder of typical pictures or .npy inputs, with --samples or in the settings.",
            )
        self._emit(StageStarted(Stage.PRECISION, "calibrating INT8"))
        if own_calibrator:
            yield Plan(Precision.INT8, self._repaired.model, calibration=self._calibration_file())
            return
        try:
            yield from self._quantised(share)
        except EvaluationFailed as error:
            cause = f"INT8 cannot be calibrated, since the model does not run in ONNX Runtime: {error}."
            raise Refused(cause, "Use FP16.") from error

    def _quantised(self, share: float) -> Iterator[Plan]:
        model, workbench, open_model = self._at_least(INT8_OPSET), self._subject.workbench, self._subject.open_variant
        quantiser = Quantiser(model, workbench)
        if not quantiser.layers:
            raise Refused("The model has no float32 convolution or matrix product that INT8 can run.", "Use FP16.")
        seen = observe(model, workbench, open_model, self._calibration_inputs(), quantiser.tensors)
        quantiser.calibrate(seen)
        ours = self._subject.always_float(model)
        unfit = tuple(out_of_range(model, workbench, seen.peaks, ours))
        cases, standard = self._exam.calibration_cases(), self._exam.standard(Precision.INT8)
        self._emit(StageStarted(Stage.PRECISION, "layers that INT8 would spoil"))
        layers = [layer for layer in quantiser.layers if layer not in unfit]
        search = Search(layers, quantiser.apply, open_model, cases, standard, self._emit)
        search.spare_until_accurate(len(layers), share)
        if not search.rest:
            raise Refused("No layer can run in INT8 within the accuracy budget.", "Use FP16, or a larger budget.")
        for attempt in range(1 + _MORE_TRIES):
            if attempt:
                self._emit(StageStarted(Stage.PRECISION, "more layers that INT8 would spoil"))
                search.spare(max(len(search.spared) // 2, len(layers) // 10))
                search.spare_until_accurate(len(layers), _WITH_ROOM, self._exam.cases)  # cheaper than a build
            if chosen := worth_quantising(layers, search.spared):
                yield Plan(Precision.INT8, quantiser.apply(chosen), unfit, tuple(search.spared), always_float=ours)

    def _calibration_inputs(self) -> Iterator[Tensors]:
        samples, done = self._exam.samples, 0
        assert samples
        for sample in samples.batches(samples.calibration):
            self._emit(Progress(done / len(samples.calibration), f"sample {done + 1} of {len(samples.calibration)}"))
            done += len(sample.names)
            yield sample.inputs

    def _calibration_file(self) -> Path:
        """Arrays one after another: each batch's inputs, in the order of their names."""
        path = self._subject.workbench.new_path(".batches")
        with path.open("wb") as file:
            for inputs in self._calibration_inputs():
                for name in sorted(item.name for item in self._repaired.ranges):
                    np.save(file, inputs[name])
                if file.tell() > _MOST_CALIBRATION_BYTES:
                    break
        return path

    def _at_least(self, opset: int) -> onnx.ModelProto:
        return at_least_opset(self._repaired.model, self._subject.workbench, self._repaired.target, opset)
