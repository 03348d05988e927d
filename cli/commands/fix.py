"""enginesmith fix"""

from argparse import ArgumentParser

from cli import options, reports
from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from core.errors import ExitCode


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("model", type=path_of, metavar="MODEL")
    command.add_argument("-o", "--output", required=True, type=path_of, metavar="OUT.onnx", dest="destination")
    options.add_precision(command, "the precision to write into the graph; the default leaves it as it is")
    options.add_model_options(command)
    options.add_accuracy_options(command)
    options.add_camera(command)
    options.add_plugins(command)
    options.add_machine(command)


def run(call: Invocation) -> Outcome:
    from core.survey import fix_model

    fixed = call.run(fix_model, call.arguments.model, call.arguments.destination, call.settings)
    call.show(reports.fix_report(fixed))
    return ExitCode.DONE, vars(fixed)
