"""enginesmith check"""

from argparse import ArgumentParser

from cli import options, reports
from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from core.errors import ExitCode


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("model", type=path_of, metavar="MODEL")
    options.add_model_options(command)
    options.add_plugins(command)
    options.add_machine(command)


def run(call: Invocation) -> Outcome:
    from core.survey import check_model

    found = call.run(check_model, call.arguments.model, call.settings)
    call.show(reports.check_report(found.diagnosis))
    code = ExitCode.REFUSED if found.diagnosis.blockers else ExitCode.DONE
    return code, {"ranges": found.ranges, "diagnosis": found.diagnosis}
