"""What an engine's timings say that its owner can act on."""

from core.engine.timings import Timings
from core.units import count_of, format_ms

_WORTH_SAYING = 0.15  # of the time


def advise(timings: Timings, takes_float_pictures: bool) -> list[str]:
    total, advice = sum(layer.ms for layer in timings.layers) or 1.0, []
    reformats = [layer for layer in timings.layers if layer.kind == "Reformat" or layer.name.startswith("Reformatting")]
    if (share := sum(layer.ms for layer in reformats) / total) > _WORTH_SAYING:
        advice.append(
            f"{share:.0%} of the layer time goes to {count_of(len(reformats), 'reformat')} between precisions and "
            "layouts. Fewer changes of precision, and channel counts that are multiples of 8, need fewer."
        )
    if timings.cuda_graph and timings.plain_ms and timings.plain_ms > timings.median_ms * (1 + _WORTH_SAYING):
        advice.append(
            f"It is launch-bound: {format_ms(timings.plain_ms)} with plain launches, against "
            f"{format_ms(timings.median_ms)} as a CUDA graph. The exported programs use one."
        )
    if (share := 1 - timings.median_ms / timings.with_copies_ms) > 2 * _WORTH_SAYING and takes_float_pictures:
        advice.append(f"Copies take {share:.0%} of a run. A camera-ready engine moves bytes in and results out.")
    on_gpu = [layer for layer in timings.layers if layer.device == "GPU" and layer not in reformats]
    if on_gpu and len(on_gpu) + len(reformats) < len(timings.layers):
        share = sum(layer.ms for layer in on_gpu) / total
        advice.append(
            f"{count_of(len(on_gpu), 'layer')} fell back from the DLA to the GPU, with {share:.0%} of the layer time. "
            "Each switch copies data, so replace those operators or cut the model before them."
        )
    return advice
