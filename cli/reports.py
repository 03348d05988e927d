"""Results, laid out for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cli.terminal import plain
from core.engine.figures import conditions_of
from core.engine.summary import EngineSummary
from core.engine.timings import Timings
from core.errors import Failure
from core.events import Note
from core.model.outline import ModelOutline
from core.model.tensors import TensorSpec
from core.record import EngineRecord
from core.repair.findings import Action, Diagnosis
from core.results import Conversion, Fix, Profile
from core.shapes.ranges import InputRange
from core.units import count_of, format_bytes, format_ms, some_of
from core.verify.verdict import Status, Verdict

Report = Iterator[RenderableType]

_STATUS_STYLES = {Status.VERIFIED: "green", Status.WRONG: "red", Status.NOT_RUN: "yellow"}


def failure_report(failure: Failure) -> Report:
    yield plain(failure.cause, "bold red")
    for line in failure.details:
        yield plain(f"  {line}")
    if failure.next_step:
        yield plain(failure.next_step)


def conversion_report(conversion: Conversion) -> Report:
    yield from _record_report(conversion.record)
    if conversion.is_reused:
        yield plain(
            f"Nothing has changed since {conversion.record.created}, so that result is reused. --rebuild builds again."
        )
    if conversion.engine:
        yield Text.assemble(("Saved ", "bold"), plain(conversion.engine))
    else:
        yield plain(f"The engine was not saved. {conversion.record.next_step}", "bold red")


def check_report(diagnosis: Diagnosis) -> Report:
    for finding in diagnosis.findings:
        yield Text.assemble(
            (f"{finding.code} {finding.title}", "bold"),
            plain(f" ({finding.action.value})" * (finding.action is not Action.REPAIRED)),
        )
        lines = [f"{finding.problem} {finding.remedy}", finding.detail, _nodes(finding.nodes)]
        yield from table([line] for line in lines if line)
    for blocker in diagnosis.blockers:
        yield plain(blocker.problem, "bold red")
        yield from table([line] for line in (_nodes(blocker.nodes, 50), f"{blocker.fault} {blocker.next_step}") if line)
    yield from _repair_outcome(diagnosis)
    yield plain(diagnosis.summary, "bold red" if diagnosis.blockers else "bold green")


def fix_report(fix: Fix) -> Report:
    yield from check_report(fix.diagnosis)
    yield from _notes(fix.notes)
    yield Text.assemble(("Saved ", "bold"), plain(fix.model))
    yield plain(f"To build it with {fix.diagnosis.target}:")
    yield plain(f"  {fix.trtexec}")


def verdict_report(verdict: Verdict) -> Report:
    yield Text.assemble(
        (verdict.status.value.upper(), f"bold {_STATUS_STYLES[verdict.status]}"), " ", plain(verdict.reason)
    )
    yield from table((o.name, plain(o.status.value, _STATUS_STYLES[o.status]), o.detail) for o in verdict.outputs)
    if verdict.agreement:
        yield plain(
            f"{verdict.agreement} {f'The worst sample is {verdict.worst_sample}.' * bool(verdict.worst_sample)}".strip()
        )


def profile_report(profile: Profile) -> Report:
    yield plain(conditions_of(profile), "bold")
    yield from table((item.name, str(item)) for item in profile.ranges)
    yield from _timings_report(profile.timings, layers=None)


def model_report(outline: ModelOutline) -> Report:
    yield Text.assemble(plain(outline.path.name, "bold"), " ", plain(outline.summary))
    yield from _tensors("Inputs", outline.graph.inputs)
    yield from _tensors("Outputs", outline.graph.outputs)
    yield from table(((name, f"{count:,}") for name, count in outline.operator_counts.most_common()), "Operators")
    yield from table(outline.metadata.items(), "Metadata")


def engine_report(summary: EngineSummary) -> Report:
    yield Text.assemble(
        plain(summary.path.name, "bold"), f" {format_bytes(summary.size_bytes)} · ", plain(summary.built_by)
    )
    if record := summary.record:
        yield plain(f"Built from {record.model.path} on {record.created}")
        yield from _tensors("Outputs", record.outputs)
        yield from _record_report(record)
    else:
        yield plain(summary.record_problem or "It has no Enginesmith record.", "yellow")


def _record_report(record: EngineRecord) -> Report:
    yield from _tensors("Inputs", record.inputs, record.ranges)
    repairs = (
        (found.code, found.title, found.action.value, _nodes(found.nodes, 2)) for found in record.repairs.findings
    )
    yield from table(repairs, "Repairs")
    yield from _repair_outcome(record.repairs)
    yield from verdict_report(record.verdict)
    if record.timings:
        yield from _timings_report(record.timings, layers=5)
    yield from table(
        ([*candidate.cells(), "kept" * (candidate.precision is record.precision)] for candidate in record.candidates),
        "Precisions",
    )
    yield from _notes(record.notes)
    yield plain(record.summary)


def _notes(notes: Iterable[Note]) -> Report:
    return (plain(note.text, "bold yellow" if note.important else "") for note in notes)


def _repair_outcome(diagnosis: Diagnosis) -> Report:
    if diagnosis.comparison:
        yield plain(diagnosis.comparison, "dim")
    for change in diagnosis.interface_changes:
        yield plain(f"Changed interface: {change}", "bold yellow")


def _nodes(labels: Sequence[str], limit: int = 5) -> str:
    return f"{count_of(len(labels), 'node')}: {some_of(labels, limit)}" if labels else ""


def _timings_report(timings: Timings, layers: int | None) -> Report:
    yield from table(timings.headline(), "Timings")
    slowest = timings.slowest_layers()[:layers]
    yield from table(
        (
            (format_ms(layer.ms), f"{share:.0%}", layer.precision, layer.device, layer.name[:90])
            for layer, share in slowest
        ),
        "Slowest layers",
    )
    yield from map(plain, timings.advice)
    yield plain(timings.method, "dim")


def _tensors(title: str, specs: Sequence[TensorSpec], ranges: Sequence[InputRange] = ()) -> Report:
    sizes = {item.name: f"{item}{' (a guess)' if item.guess else ''}" for item in ranges}
    yield from table(((spec.name, spec.dtype, sizes.get(spec.name, spec.shape_text)) for spec in specs), title)


def table(rows: Iterable[Sequence[str | Text]], title: str = "") -> Report:
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    for column in grid.columns:
        column.overflow = "fold"
    if grid.rows:
        if title:
            yield plain(title, "bold")
        yield Padding(grid, (0, 0, 0, 2), expand=False)
