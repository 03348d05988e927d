"""enginesmith explain"""

from argparse import ArgumentParser

from rich.text import Text

from cli import reports
from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from cli.terminal import plain
from core.errors import ExitCode
from core.logs.issues import Issue, Role
from core.logs.lines import read_file
from core.logs.log import Log
from core.logs.timeline import Timeline
from core.units import format_duration, some_of

_MOST_SHOWN = 20
_STYLES = {Role.ROOT: "bold red", Role.ERROR: "red", Role.WARNING: "yellow"}


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("log", type=path_of, metavar="LOG", help="a log file, or - for standard input")


def run(call: Invocation) -> Outcome:
    log = Log(read_file(call.arguments.log))
    issues, timeline = log.issues.ranked(), log.timeline
    root = log.issues.root
    call.show(_report(log, issues, root))
    return ExitCode.DONE, {
        "root_cause": root and root.overview(),
        "issues": [issue.overview() for issue in issues],
        "stages": [{"title": span.title, "seconds": round(span.seconds, 2)} for span in timeline.stages],
        "slowest_layers": [{"name": name, "seconds": round(time, 2)} for name, time in timeline.slowest_layers],
    }


def _report(log: Log, issues: list[Issue], root: Issue | None) -> reports.Report:
    if not root:
        yield plain(log.summary, "bold green")
    for issue in issues[:_MOST_SHOWN]:
        label = (f"{issue.role.value.capitalize()}: ", _STYLES.get(issue.role, "dim"))
        yield Text.assemble(label, plain(issue.message.title, "bold"), f" ({issue.count:,} lines)" * (issue.count > 1))
        lines = (
            plain(f"> {issue.text[:300]}", "dim"),
            issue.nodes and f"At {some_of(issue.nodes)}.",
            issue.explanation,
            issue.next_step and f"Next step: {issue.next_step}",
        )
        yield from reports.table([line] for line in lines if line)
    if len(issues) > _MOST_SHOWN:
        yield plain(f"--json lists {len(issues) - _MOST_SHOWN:,} more.")
    yield from _time_report(log.timeline)


def _time_report(timeline: Timeline) -> reports.Report:
    yield from reports.table(((span.title, format_duration(span.seconds)) for span in timeline.stages), "Time")
    layers = ((format_duration(seconds), name[:100]) for name, seconds in timeline.slowest_layers)
    yield from reports.table(layers, "Slowest to build")
