"""enginesmith export"""

from argparse import ArgumentParser

from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from cli.saved_files import report_files
from core.export.kinds import KINDS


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
    return report_files(call, "Saved", export.files, export.notes)
