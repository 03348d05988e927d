"""What the sensors of the runner's machine say."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Reading:
    """An event, four times a second while an engine is built or timed. None is a sensor that the machine lacks."""

    time: float  # seconds, on that machine's own clock
    memory_used_bytes: int
    memory_bytes: int
    of_gpu: bool = False  # whether that memory is the GPU's own
    gpu_load: float | None = None  # from 0 to 1
    celsius: float | None = None
    watts: float | None = None


@dataclass(frozen=True)
class Energy:
    """While the engine runs without a pause, idle power included: of the whole module on a Jetson, else of the GPU."""

    watts: float
    joules: float  # for one inference

    def __str__(self) -> str:
        value, unit = next(
            ((self.joules / size, unit) for size, unit in ((1e-6, "µJ"), (1e-3, "mJ")) if self.joules < 999 * size),
            (self.joules, "J"),
        )
        return f"{value:.3g} {unit} at {self.watts:,.{1 if self.watts < 100 else 0}f} W"
