"""Gives a verdict on anything that can answer the reference's cases."""

from collections.abc import Callable, Collection, Sequence

import onnx

from core.model.walk import all_nodes
from core.settings import Precision
from core.units import count_of, some_of
from core.verify.compare import FP16_LIMITS, FP32_LIMITS, QUANTISED_LIMITS, Difference, Limits, compare
from core.verify.inputs import Tensors
from core.verify.reference import Case
from core.verify.verdict import OutputVerdict, Status, Verdict

# The outputs for some inputs, and the names of those that were never written.
Answer = Callable[[Tensors], tuple[Tensors, Collection[str]]]

_POINT_WORDS = {"min": "smallest", "opt": "optimal", "max": "largest"}


def limits_for(model: onnx.ModelProto, precision: Precision) -> Limits:
    if any("QuantizeLinear" in node.op_type or "QLinear" in node.op_type for node in all_nodes(model.graph.node)):
        return QUANTISED_LIMITS
    computes_in_half = any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in model.graph.initializer) or any(
        port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
        for port in (*model.graph.input, *model.graph.output)
    )
    return FP16_LIMITS if precision is Precision.FP16 or computes_in_half else FP32_LIMITS


def judge(cases: Sequence[Case], answer: Answer, limits: Limits) -> Verdict:
    worst: dict[str, tuple[Difference, str]] = {}
    for case in cases:
        actual, unwritten = answer(case.sample.inputs)
        for name, expected in case.expected.items():
            difference = compare(expected, actual[name], limits) if name in actual else Difference("is missing")
            if difference.severity > 1 and name in unwritten:
                difference = Difference("was never written")
            if name not in worst or difference.severity > worst[name][0].severity:
                worst[name] = (difference, case.sample.point)
    points = tuple(point for point in _POINT_WORDS if any(case.sample.point == point for case in cases))
    outputs = tuple(_output_verdict(name, *found, several_points=len(points) > 1) for name, found in worst.items())
    wrong = [output for output in outputs if output.status is Status.WRONG]
    if wrong:
        others = f" Also wrong: {some_of([output.name for output in wrong[1:]])}." if wrong[1:] else ""
        reason = f"The output {wrong[0].name} differs from the original model: {wrong[0].detail}.{others}"
    else:
        subject = "The output matches" if len(outputs) == 1 else f"All {len(outputs)} outputs match"
        shapes = f" at {len(points)} shapes" if len(points) > 1 else ""
        reason = f"{subject} the original model on {count_of(len(cases), 'test input')}{shapes}."
    return Verdict(Status.WRONG if wrong else Status.VERIFIED, reason, outputs, len(cases), points)


def _output_verdict(name: str, difference: Difference, point: str, several_points: bool) -> OutputVerdict:
    is_wrong = difference.severity > 1
    where = f" at the {_POINT_WORDS[point]} shape" if is_wrong and several_points else ""
    status = Status.WRONG if is_wrong else Status.VERIFIED
    return OutputVerdict(name, status, difference.detail + where, difference.error, difference.limit)
