"""enginesmith verify"""

from argparse import ArgumentParser

from cli import options, reports
from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from core.errors import ExitCode
from core.verify.verdict import Status


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("engine", type=path_of, metavar="ENGINE")
    command.add_argument("--model", type=path_of, help="default: the one in the engine's record")
    options.add_precision(command, "whose limits to judge by (default: the record's, or FP16's with no record)")
    options.add_accuracy_options(command)
    options.add_plugins(command)
    options.add_machine(command)


def run(call: Invocation) -> Outcome:
    from core.engine_tasks import verify_engine

    verdict = call.run(verify_engine, call.arguments.engine, call.arguments.model, call.settings)
    call.show(reports.verdict_report(verdict))
    codes = {Status.VERIFIED: ExitCode.DONE, Status.WRONG: ExitCode.WRONG, Status.NOT_RUN: ExitCode.REFUSED}
    return codes[verdict.status], {"verdict": verdict}
