"""An engine's timings as figures to read, alone or beside another engine's."""

from dataclasses import dataclass
from pathlib import Path

from core.engine.summary import summarise_engine
from core.engine.timings import Timings
from core.errors import Refused
from core.events import Emit
from core.record import EngineRecord
from core.results import Profile
from core.units import format_bytes, format_ms


@dataclass(frozen=True)
class Figure:
    title: str
    text: str
    value: float
    method: str


def figures_of(timings: Timings) -> list[Figure]:
    """Its headline first."""
    launch = "as a CUDA graph" if timings.cuda_graph else "with plain launches"
    sizes = (timings.engine_bytes, timings.activation_bytes, timings.buffer_bytes)
    measured = (
        (timings.median_ms, f"CUDA events around {timings.runs:,} warm runs {launch}, at the optimal shape."),
        (timings.p99_ms, "One in a hundred of those runs was slower."),
        (timings.with_copies_ms, "Median clock time to copy the inputs in, run, and copy the outputs back."),
        (timings.runs_per_second, "From the mean GPU time: one run after another, with no copies."),
        (sum(sizes), "Engine {}, activations {}, inputs and outputs {}.".format(*map(format_bytes, sizes))),
    )
    figures = [Figure(*named, *how) for named, how in zip(timings.headline(), measured, strict=True)]
    if timings.cuda_graph and (plain := timings.plain_ms):
        figures.append(Figure("Plain launches", format_ms(plain), plain, "Median GPU time without the CUDA graph."))
    if energy := timings.energy:
        method = "While it runs without a pause, idle power included: a Jetson's whole module, or else the GPU."
        figures.append(Figure("Energy per run", str(energy), energy.joules, method))
    return figures


def profile_of(record: EngineRecord) -> Profile | None:
    gpu = record.gpu.name if record.gpu else ""
    return Profile(record.tensorrt, gpu, record.power_mode, record.ranges, record.timings) if record.timings else None


def recorded_profile(engine: Path, emit: Emit) -> Profile:
    """Does not load the engine."""
    summary = summarise_engine(engine)
    if profile := summary.record and profile_of(summary.record):
        return profile
    lack = "was not timed when it was built" if summary.record else "has no record beside it"
    raise Refused(summary.record_problem or f"{engine.name} {lack}.", "Choose one that Enginesmith built and timed.")


def conditions_of(profile: Profile) -> str:
    return " · ".join(filter(None, (profile.gpu, profile.tensorrt, profile.power_mode)))


def side_by_side(ours: Timings, theirs: Timings) -> list[tuple[Figure, Figure]]:
    """The figures that both have."""
    others = {figure.title: figure for figure in figures_of(theirs)}
    return [(figure, others[figure.title]) for figure in figures_of(ours) if figure.title in others]


def unlike(ours: Profile, theirs: Profile) -> list[str]:
    """Why their timings may differ for reasons other than the engines."""
    shapes = [sorted(item.shapes.opt for item in profile.ranges) for profile in (ours, theirs)]
    reasons = {
        f"The other was timed on {conditions_of(theirs)}.": conditions_of(ours) != conditions_of(theirs),
        "They were timed at different input shapes.": shapes[0] != shapes[1],
    }
    return [reason for reason, holds in reasons.items() if holds]
