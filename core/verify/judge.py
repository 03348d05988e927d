"""Gives a verdict on anything that can answer the reference's cases."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from core.settings import Precision
from core.units import count_of, some_of
from core.verify.compare import FP16_LIMITS, FP32_LIMITS, QUANTISED_LIMITS, Difference, Limits, compare, widened
from core.verify.inputs import Tensors
from core.verify.ranked import match_rows, ranked_outputs
from core.verify.reference import Case
from core.verify.rounding import rounds_activations
from core.verify.verdict import OutputVerdict, Status, Verdict

# The outputs for some inputs, and the names of those that were never written.
Answer = Callable[[Tensors], tuple[Tensors, Collection[str]]]

_POINT_WORDS = {"min": "smallest", "opt": "optimal", "max": "largest"}


@dataclass(frozen=True)
class Standard:
    """What counts as the same answers for one model."""

    limits: Limits
    ranked: frozenset[str]
    padded: Mapping[str, int]  # outputs that a repair has lengthened along an axis
    source: str  # where the expected answers come from


def standard_for(model: onnx.ModelProto, precision: Precision, padded: Mapping[str, int], source: str) -> Standard:
    graph = model.graph
    types = {tensor.data_type for tensor in graph.initializer} | {
        port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)
    }
    if rounds_activations(model):
        limits = QUANTISED_LIMITS
    else:
        limits = FP16_LIMITS if precision is Precision.FP16 or onnx.TensorProto.FLOAT16 in types else FP32_LIMITS
    return Standard(limits, ranked_outputs(graph), padded, source)


def judge(cases: Sequence[Case], answer: Answer, standard: Standard) -> Verdict:
    worst: dict[str, tuple[Difference, str]] = {}
    limits = dict.fromkeys(cases[0].expected, standard.limits)
    for case in cases:
        for name, other in (case.also_right or {}).items():
            limits[name] = widened(limits[name], case.expected[name], other)
    for case in cases:
        for name, difference in _differences(case.expected, *answer(case.sample.inputs), standard, limits).items():
            if name not in worst or difference.severity > worst[name][0].severity:
                worst[name] = (difference, case.sample.point)
    points = tuple(point for point in _POINT_WORDS if any(case.sample.point == point for case in cases))
    outputs = tuple(_output_verdict(name, *found, several_points=len(points) > 1) for name, found in worst.items())
    wrong = [output for output in outputs if output.status is Status.WRONG]
    if wrong:
        others = f" Also wrong: {some_of([output.name for output in wrong[1:]])}." if wrong[1:] else ""
        reason = f"The output '{wrong[0].name}' differs from {standard.source}: {wrong[0].detail}.{others}"
    else:
        subject = "the output matches" if len(outputs) == 1 else f"all {len(outputs)} outputs match"
        shapes = f" at {len(points)} shapes" if len(points) > 1 else ""
        reason = f"On {count_of(len(cases), 'test input')}{shapes}, {subject} {standard.source}."
    return Verdict(Status.WRONG if wrong else Status.VERIFIED, reason, outputs, len(cases), points)


def _differences(
    expected: Tensors, actual: Tensors, unwritten: Collection[str], standard: Standard, limits: Mapping[str, Limits]
) -> dict[str, Difference]:
    actual = {
        name: _without_padding(value, expected[name], standard.padded[name]) if name in standard.padded else value
        for name, value in actual.items()
    }
    found = {
        name: compare(value, actual[name], limits[name]) if name in actual else Difference("is missing")
        for name, value in expected.items()
    }
    ranked = {name: value for name, value in expected.items() if name in standard.ranked and name in actual}
    for name in expected:
        if found[name].severity > 1 and name in unwritten:
            found[name] = Difference("was never written")
        elif found[name].severity > 1 and name in ranked:
            for names, difference in match_rows(ranked, actual, name, standard.limits):
                if difference.severity <= 1:
                    found |= {other: difference for other in names if found[other].severity > 1}
    return found


def _without_padding(actual: np.ndarray, expected: np.ndarray, axis: int) -> np.ndarray:
    """Anything but padding past the expected length stays, and shows as a wrong shape."""
    if actual.ndim != expected.ndim:
        return actual
    used, rest = np.split(actual, [expected.shape[axis]], axis)
    return used if (rest == (-1 if actual.dtype.kind == "i" else 0)).all() else actual


def _output_verdict(name: str, difference: Difference, point: str, several_points: bool) -> OutputVerdict:
    is_wrong = difference.severity > 1
    where = f" at the {_POINT_WORDS[point]} shape" if is_wrong and several_points else ""
    status = Status.WRONG if is_wrong else Status.VERIFIED
    return OutputVerdict(name, status, difference.detail + where, difference.error, difference.limit)
