"""enginesmith install-desktop"""

from argparse import ArgumentParser

from cli.invocation import Invocation, Outcome
from cli.saved_files import report_files
from core import desktop


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("--undo", action="store_true", help="remove what this added")


def run(call: Invocation) -> Outcome:
    task, title = (desktop.undo, "Removed") if call.arguments.undo else (desktop.install, "Added")
    change = call.run(task)
    return report_files(call, title, change.files, change.notes)
