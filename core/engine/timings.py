"""How fast an engine runs and how much memory it takes."""

from dataclasses import dataclass

from core.board.readings import Energy
from core.units import format_bytes, format_ms


@dataclass(frozen=True)
class LayerTime:
    name: str
    ms: float
    kind: str = ""  # TensorRT's own word for it
    precision: str = ""  # "" where the engine does not tell
    nodes: tuple[str, ...] = ()  # those of the model that were fused into it

    @property
    def device(self) -> str:
        return "DLA" if self.kind == "DLA" else "GPU"


@dataclass(frozen=True)
class Histogram:
    """Of GPU times, in bins of equal width. The last also holds the slowest half percent."""

    low_ms: float
    high_ms: float
    counts: tuple[int, ...]


@dataclass(frozen=True)
class Timings:
    """At the optimal shapes. `median_ms` and `p99_ms` are GPU time; `with_copies_ms` is a median of wall time."""

    median_ms: float
    p99_ms: float
    with_copies_ms: float
    runs_per_second: float
    runs: int
    cuda_graph: bool
    engine_bytes: int
    activation_bytes: int
    buffer_bytes: int
    layers: tuple[LayerTime, ...]
    plain_ms: float | None = None  # the median GPU time without a CUDA graph
    histogram: Histogram | None = None
    energy: Energy | None = None
    advice: tuple[str, ...] = ()

    def headline(self) -> list[tuple[str, str]]:
        return [
            ("Median GPU time", format_ms(self.median_ms)),
            ("99th percentile", format_ms(self.p99_ms)),
            ("With copies", format_ms(self.with_copies_ms)),
            ("Runs per second", f"{self.runs_per_second:,.{0 if self.runs_per_second >= 100 else 1}f}"),
            ("GPU memory", format_bytes(self.engine_bytes + self.activation_bytes + self.buffer_bytes)),
        ]

    def slowest_layers(self) -> list[tuple[LayerTime, float]]:
        """Each with its share of the total."""
        total = sum(layer.ms for layer in self.layers) or 1.0
        return [(layer, layer.ms / total) for layer in sorted(self.layers, key=lambda layer: -layer.ms)]

    @property
    def method(self) -> str:
        launch = "a CUDA graph" if self.cuda_graph else "plain launches (this engine cannot be a CUDA graph)"
        return f"{self.runs:,} runs at the optimal shape with {launch}. Layers are timed apart, so they add up to more."
