"""enginesmith inspect"""

from argparse import ArgumentParser

from cli import reports
from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from core.engine.header import looks_like_engine
from core.errors import ExitCode


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("file", type=path_of, metavar="MODEL|ENGINE")


def run(call: Invocation) -> Outcome:
    path = call.arguments.file
    if looks_like_engine(path):
        from core.engine.summary import summarise_engine

        summary = summarise_engine(path)
        call.show(reports.engine_report(summary))
        call.show(reports.table(((key, str(value)) for key, value in summary.wrapper.items()), "Ultralytics' header"))
        return ExitCode.DONE, {"engine": summary}
    from core.survey import outline_model

    outline = call.run(outline_model, path)
    call.show(reports.model_report(outline))
    return ExitCode.DONE, {"model": outline.overview()}
