"""enginesmith profile"""

from argparse import ArgumentParser

from cli import options, reports
from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from core.errors import ExitCode


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("engine", type=path_of, metavar="ENGINE")
    options.add_plugins(command)
    options.add_machine(command)


def run(call: Invocation) -> Outcome:
    from core.engine_tasks import profile_engine

    profile = call.run(profile_engine, call.arguments.engine, call.settings)
    call.show(reports.profile_report(profile))
    return ExitCode.DONE, {"profile": profile}
