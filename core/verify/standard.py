"""What counts as the same answers for one model."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import onnx

from core.model.walk import cast_types
from core.samples.recipe import Recipe
from core.settings import Precision
from core.verify.compare import BF16_LIMITS, FP16_LIMITS, FP32_LIMITS, INT8_LIMITS, QUANTISED_LIMITS, Limits
from core.verify.rounding import rounds_activations
from core.verify.tasks.reading import Reading

_LIMITS = {Precision.FP16: FP16_LIMITS, Precision.BF16: BF16_LIMITS, Precision.INT8: INT8_LIMITS}


@dataclass(frozen=True)
class Standard:
    limits: Limits
    ranked: frozenset[str]
    padded: Mapping[str, int]  # outputs that a repair has lengthened along an axis
    source: str  # where the expected answers come from
    reading: Reading | None = None
    by_answers: bool = False  # the reading's answers are held to the budget; otherwise they are only reported
    pictures: tuple[str, Recipe] | None = None  # the input that can be drawn, and how it was made
    needs_answers: bool = False  # they are all that the outputs hold


def limits_for(model: onnx.ModelProto, precision: Precision, budget: float | None, by_answers: bool) -> Limits:
    graph = model.graph
    types = {tensor.data_type for tensor in graph.initializer} | cast_types(model)
    types |= {port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)}
    if rounds_activations(model):
        limits = QUANTISED_LIMITS
    else:
        limits = _LIMITS.get(precision, FP16_LIMITS if onnx.TensorProto.FLOAT16 in types else FP32_LIMITS)
    if budget is None or precision is Precision.FP32:
        return limits
    # With answers to count, the limits on values only guard against gross faults, and a budget never tightens them.
    factor = max(budget / limits.typical, 1) if by_answers else budget / limits.typical
    return dataclasses.replace(limits, worst=limits.worst * factor, typical=limits.typical * factor, mismatched=budget)
