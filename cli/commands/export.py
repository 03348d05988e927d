"""enginesmith export"""

from argparse import ArgumentParser

from cli import reports
from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from cli.terminal import plain
from core.errors import ExitCode
from core.export.kinds import KINDS, Export


def add_arguments(command: ArgumentParser) -> None:
    add = command.add_argument
    add("engine", type=path_of, metavar="ENGINE")
    meanings = ". ".join(f"{kind}: {meaning}" for kind, meaning in KINDS.items())
    add("--to", required=True, type=str.lower, choices=KINDS, dest="kind", metavar="KIND", help=meanings)
    add("-o", "--output", type=path_of, dest="folder", metavar="DIR", help="default: NAME-KIND beside the engine")
    add("--labels", type=path_of, metavar="FILE", help="class names, one on each line (default: the model's own)")


def run(call: Invocation) -> Outcome:
    from core.export.export import export_engine

    given = call.arguments
    folder = given.folder or given.engine.parent / f"{given.engine.stem}-{given.kind}"
    export = call.run(export_engine, given.engine, given.kind, folder, given.labels)
    call.show(_report(export))
    return ExitCode.DONE, {"files": export.files, "notes": export.notes}


def _report(export: Export) -> reports.Report:
    yield from reports.table(([str(path)] for path in export.files), "Saved")
    yield from map(plain, export.notes)
