"""Proposes INT8 plans, each leaving out more layers than the last."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from core.errors import Refused, UsageError
from core.events import Emit, Progress, Stage, StageStarted
from core.precision.int8 import INT8_OPSET, Quantiser, worth_quantising
from core.precision.observe import observe
from core.precision.plan import Plan
from core.precision.rescue import out_of_range
from core.precision.search import WITH_ROOM, Search
from core.preparation import Prepared
from core.settings import Precision
from core.verify.evaluator import EvaluationFailed
from core.verify.inputs import Tensors

_MORE_TRIES = 2
_MOST_CALIBRATION_BYTES = 1 << 30


class Int8Planner:
    def __init__(self, prepared: Prepared, emit: Emit, will_be_judged: bool) -> None:
        self._prepared = prepared
        self._subject = prepared.subject
        self._exam = prepared.exam
        self._emit = emit
        self._share = 1.0 if will_be_judged else WITH_ROOM  # room costs speed

    def plans(self, own_calibrator: bool) -> Iterator[Plan]:
        if not self._exam.samples:
            raise UsageError(
                "INT8 needs real samples: ranges measured on made-up inputs give an engine that is fast and wrong.",
                "Give a folder of typical pictures or .npy inputs, with --samples or in the settings.",
            )
        self._emit(StageStarted(Stage.PRECISION, "calibrating INT8"))
        if own_calibrator:
            yield Plan(Precision.INT8, self._prepared.repaired.model, calibration=self._calibration_file())
            return
        try:
            yield from self._quantised()
        except EvaluationFailed as error:
            cause = f"INT8 cannot be calibrated, since the model does not run in ONNX Runtime: {error}."
            raise Refused(cause, "Use FP16.") from error

    def _quantised(self) -> Iterator[Plan]:
        model, workbench, open_model = (
            self._prepared.at_least_opset(INT8_OPSET),
            self._subject.workbench,
            self._subject.open_variant,
        )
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
        search.spare_until_accurate(len(layers), self._share)
        if not search.rest:
            raise Refused("No layer can run in INT8 within the accuracy budget.", "Use FP16, or a larger budget.")
        for attempt in range(1 + _MORE_TRIES):
            if attempt:
                self._emit(StageStarted(Stage.PRECISION, "more layers that INT8 would spoil"))
                search.spare(max(len(search.spared) // 2, len(layers) // 10))
                search.spare_until_accurate(len(layers), WITH_ROOM, self._exam.cases)  # cheaper than a build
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
                for name in sorted(item.name for item in self._prepared.repaired.ranges):
                    np.save(file, inputs[name])
                if file.tell() > _MOST_CALIBRATION_BYTES:
                    break
        return path
