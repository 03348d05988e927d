"""Converts one model on several boards at once, and compares the results."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from core.errors import ExitCode, Failure, as_failure
from core.events import Event
from core.job import Job
from core.results import Conversion
from core.settings import Settings
from core.tensorflow.environment import TensorFlowMissing
from core.units import format_bytes, format_duration


@dataclass(frozen=True)
class OnHost:
    host: str
    event: Event | None  # None when its job has ended


@dataclass(frozen=True)
class HostResult:
    host: str
    outcome: Conversion | Failure

    @property
    def exit_code(self) -> ExitCode:
        return self.outcome.exit_code


def convert_on_hosts(
    model: Path, outputs: Mapping[str, Path], settings: Settings, emit: Callable[[OnHost], None]
) -> list[HostResult]:
    """`outputs` has each host's engine path. A failure on one does not stop the others. Emits from several threads."""
    jobs = {
        host: Job("core.pipeline:convert", model, dataclasses.replace(settings, host=host, output=output))
        for host, output in outputs.items()
    }

    def run(host: str) -> HostResult:
        try:
            return HostResult(host, jobs[host].run(lambda event: emit(OnHost(host, event))))
        except Exception as error:
            return HostResult(host, as_failure(error))
        finally:
            emit(OnHost(host, None))

    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            results = list(pool.map(run, jobs))
        finally:
            for job in jobs.values():
                job.cancel()
    if isinstance(missing := results[0].outcome, TensorFlowMissing):  # from this machine, so for every host
        raise missing
    return results


def comparison(results: Sequence[HostResult]) -> list[list[str]]:
    """A table with a column for each host. A row that no host has a figure for is left out."""
    columns = [_column(result) for result in results]
    titles = max(columns, key=len)
    return [
        [title, *(column.get(title) or "–" for column in columns)]
        for title in titles
        if any(column.get(title) for column in columns)
    ]


def _column(result: HostResult) -> dict[str, str | None]:
    if isinstance(result.outcome, Failure):
        return {"Host": result.host, "Result": "failed"}
    record, timings = result.outcome.record, result.outcome.record.timings
    return {
        "Host": result.host,
        "Result": record.verdict.status.value,
        "GPU": record.gpu.name if record.gpu else None,
        "TensorRT": record.tensorrt.removeprefix("TensorRT").lstrip(" -"),
        "Power mode": record.power_mode,
        "Precision": record.precision.label,
        "Engine": format_bytes(record.engine_bytes),
        "Build time": format_duration(record.build_seconds),
        **dict(timings.headline() if timings else ()),
    }
