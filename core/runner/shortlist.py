"""Quick builds before TensorRT 8.6, which has no optimisation levels: only a shortlist of kernels is timed."""

from typing import Any, List, Sequence

_REFORMAT_TACTICS, _PLAIN_REFORMAT = {0, 1000, 1002}, 0


def make_selector(trt: Any, held_layers: Sequence[str]) -> Any:
    """`held_layers` have a precision of their own."""

    class Selector(trt.IAlgorithmSelector):  # type: ignore[misc]
        def select_algorithms(self, context: Any, choices: Sequence[Any]) -> List[int]:
            is_held = any(name in context.name for name in held_layers)
            return shortlist(context, choices, is_held) or list(range(len(choices)))

        def report_algorithms(self, contexts: Any, choices: Any) -> None:
            pass

    return Selector()


def shortlist(context: Any, choices: Sequence[Any], is_held: bool) -> List[int]:
    tactics = [choice.algorithm_variant.tactic for choice in choices]
    if _PLAIN_REFORMAT in tactics and len(set(tactics)) > 1 and set(tactics) <= _REFORMAT_TACTICS:
        return [index for index, tactic in enumerate(tactics) if tactic == _PLAIN_REFORMAT]
    kept = list(range(len(choices)))
    is_pointwise = context.name.startswith("PWN(")
    if not is_held and (is_pointwise or len(set(tactics)) > len(_REFORMAT_TACTICS)):  # FP32 all but never beats FP16
        types = [choice.get_algorithm_io_info(0).dtype.name for choice in choices]
        kept = [index for index in kept if types[index] != "FLOAT" or "HALF" not in types]
    if not is_pointwise:
        return kept

    def layout(choice: Any) -> Any:
        ports = map(choice.get_algorithm_io_info, range(context.num_inputs + context.num_outputs))
        return tuple((int(port.dtype), int(port.tensor_format), str(port.strides)) for port in ports)

    # Each pointwise kernel takes a third of a second to compile, and the last of a layout is near the best.
    return sorted({layout(choices[index]): index for index in sorted(kept, key=tactics.__getitem__)}.values())
