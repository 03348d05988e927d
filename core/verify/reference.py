"""The original model's answers, which every verdict is measured against."""

import contextlib
import math
import threading
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import onnx

from core.errors import Refused, UsageError
from core.model.usage import InputUse
from core.model.walk import RANDOM_OPERATORS, all_nodes, all_tensors
from core.model.workbench import Workbench
from core.shapes.plan import Trial
from core.shapes.ranges import InputRange
from core.units import some_of
from core.verify.cases import Case, Cases, StoredCases
from core.verify.dry_run import DryRun
from core.verify.evaluator import EvaluationFailed, Evaluator
from core.verify.inputs import Sample, Tensors, make_inputs, make_samples
from core.verify.rounding import nudged, rounds_activations

_INTERPRETED_UP_TO = 1_000_000  # parameters; the reference implementation would take hours on a large model


class Runnable(Protocol):
    def run(self, inputs: Tensors) -> Tensors:
        """Raises EvaluationFailed."""

    def close(self) -> None:
        """Frees its memory. It loads again if it is run."""


class Original(NamedTuple):
    """What a model was made from, where that is not an ONNX model."""

    runnable: Runnable
    name: str


class Reference:
    """`problem` is a sentence saying why there are no answers, or "" if there are."""

    def __init__(
        self,
        model: onnx.ModelProto,
        uses: Sequence[InputUse],
        evaluator: Evaluator,
        workbench: Workbench,
        stand_ins: Iterable[tuple[onnx.ModelProto, str]],
        original: Original | None = None,
    ) -> None:
        """`stand_ins` are tried if `model` does not load."""
        self._model = model
        self._uses = uses
        self._evaluator = evaluator
        self._workbench = workbench
        self._original: Runnable | None = None
        self._computing = threading.RLock()
        self._cases: dict[tuple[InputRange, ...], Cases] = {}
        self._answers: dict[object, Tensors] = {}
        self._dry_run: DryRun | None = None
        self.problem = ""
        self.source = original.name if original else "the original model"
        self.is_outside_runtime = original is not None
        if random := {node.op_type for node in all_nodes(model.graph.node)} & RANDOM_OPERATORS:
            self.problem = f"The model draws random numbers ({some_of(sorted(random))}), so no two runs of it agree."
            return
        try:
            self._original = original.runnable if original else evaluator.open(model)
            self._dry_run = None if original else DryRun(model)
        except EvaluationFailed as error:
            self._original = self._substitute(stand_ins)
            if self._original is None:
                self._give_up(error)

    @property
    def trial(self) -> Trial | None:
        return None if self.problem else self._try

    @property
    def original(self) -> Runnable | None:
        return None if self.problem else self._original

    def example(self, ranges: tuple[InputRange, ...]) -> Tensors | None:
        """The outputs for one made-up input."""
        with self._computing:
            self._try(ranges)
            with contextlib.suppress(EvaluationFailed):
                return self._answer(self.original, make_inputs(self._uses, ranges)) if self.original else None
            return None

    def cases_on(self, samples: Callable[[], Iterable[Sample]]) -> Cases:
        """Empty if there is a `problem`."""
        original = self.original
        if original is None:
            return Cases()
        with self._computing, contextlib.closing(original), self._second_opinion() as other:

            def answer(sample: Sample) -> Case:
                try:
                    return Case(sample, original.run(sample.inputs), other.run(sample.inputs) if other else None)
                except EvaluationFailed as error:
                    cause = (
                        f"The model itself does not run on the sample {some_of(sample.names, 1) or 'data'}: {error}."
                    )
                    raise UsageError(cause, "Give samples that it takes.") from error

            return StoredCases(samples, answer, self._workbench.new_path(".answers"))

    def cases(self, ranges: tuple[InputRange, ...]) -> Cases:
        """On made-up inputs. Empty if there is a `problem`. Computed once; a second thread waits for the first."""
        with self._computing:
            if ranges not in self._cases:
                self._cases[ranges] = Cases(self._compute(ranges))
            return self._cases[ranges]

    def _substitute(self, stand_ins: Iterable[tuple[onnx.ModelProto, str]]) -> Runnable | None:
        for candidate, difference in stand_ins:
            with contextlib.suppress(EvaluationFailed):
                runnable = self._evaluator.open(candidate)
                self.source += f" with {difference} (ONNX Runtime cannot run it as it is)"
                return runnable
        if sum(math.prod(tensor.dims) for tensor in all_tensors(self._model)) <= _INTERPRETED_UP_TO:
            with contextlib.suppress(EvaluationFailed):
                runnable = self._evaluator.open(self._model, interpreted=True)
                self.source += " in ONNX's reference implementation (ONNX Runtime cannot run it)"
                self.is_outside_runtime = True
                return runnable
        return None

    def _compute(self, ranges: tuple[InputRange, ...]) -> list[Case]:
        if self.problem or self._original is None:
            return []
        try:
            samples = make_samples(self._uses, ranges)
        except Refused as refusal:
            self.problem = refusal.cause
            return []
        cases, failure = [], None
        for sample in samples:
            try:
                cases.append(Case(sample, self._answer(self._original, sample.inputs)))
            except EvaluationFailed as error:
                failure = error
                if not error.at_these_inputs:
                    break
        self._original.close()
        # NaN from the model itself means that this style of input is not what it takes.
        sound = [case for case in cases if not _has_nan(case.expected)]
        sound_points = {case.sample.point for case in sound}
        cases = sound + [
            case for case in cases if case.sample.point not in sound_points and not _all_nan(case.expected)
        ]
        if {case.sample.point for case in cases} != {sample.point for sample in samples}:
            self._give_up(failure or EvaluationFailed("it gives only NaN on the test inputs"))
            return []
        with contextlib.suppress(EvaluationFailed), self._second_opinion() as other:
            return [
                Case(case.sample, case.expected, other.run(case.sample.inputs) if other else None) for case in cases
            ]
        return cases

    def _second_opinion(self) -> contextlib.AbstractContextManager[Runnable | None]:
        if rounds_activations(self._model):
            with contextlib.suppress(EvaluationFailed):  # the plain limits then apply, which are stricter
                return contextlib.closing(self._evaluator.open(nudged(self._model)))
        return contextlib.nullcontext()

    def _try(self, ranges: tuple[InputRange, ...]) -> str:
        if self.problem or self._original is None:
            return ""
        try:
            inputs = make_inputs(self._uses, ranges)
            if not (self._answers and self._dry_run and self._dry_run.passes(inputs)):
                self._answer(self._original, inputs)
        except EvaluationFailed as error:
            if error.at_these_inputs:
                return str(error)
            self._give_up(error)
        except Refused as failure:
            self.problem = failure.cause
        return ""

    def _answer(self, original: Runnable, inputs: Tensors) -> Tensors:
        """The runs that tried a shape out are not repeated when it becomes a test case."""
        key = tuple((value.shape, zlib.crc32(value.tobytes())) for value in inputs.values())
        if key not in self._answers:
            self._answers[key] = original.run(inputs)
        return self._answers[key]

    def _give_up(self, error: EvaluationFailed) -> None:
        if error.is_endless:
            raise Refused(f"The model does not finish: {error}.", "Give the loop a trip count or a way out.")
        self.problem = f"The original model cannot be run, so there is nothing to compare with: {error}."


def _has_nan(outputs: Tensors) -> bool:
    return any(np.isnan(value).any() for value in outputs.values())


def _all_nan(outputs: Tensors) -> bool:
    return any(value.size and np.isnan(value).all() for value in outputs.values())
