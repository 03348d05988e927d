"""enginesmith convert"""

import dataclasses
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from cli import options, reports
from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from cli.terminal import plain
from core.errors import ExitCode, Failure
from core.saving import engine_paths


def add_arguments(command: ArgumentParser) -> None:
    add = command.add_argument
    add("models", nargs="+", type=path_of, metavar="MODEL")
    add("-o", "--output", metavar="PATH", dest="destination", help="a file or folder (default: beside the model)")
    options.add_precision(command, "auto (the default) gives FP16 if that verifies; best keeps the fastest that does")
    add("--no-repair", action="store_false", dest="repair", help="give TensorRT the model as it is")
    add("--no-timing", action="store_false", dest="timing", help="verify the engine, but do not time it")
    options.add_model_options(command)
    options.add_accuracy_options(command)
    options.add_camera(command)
    options.add_builder_options(command)
    options.add_plugins(command)
    options.add_machine(command, several_hosts=True)


def run(call: Invocation) -> Outcome:
    from core.pipeline import convert

    models: list[Path] = call.arguments.models
    results, codes = [], []
    for model, output in zip(models, engine_paths(models, call.arguments.destination), strict=True):
        if len(models) > 1:
            call.show(iter([plain(f"\n{model}", "bold underline")]))
        result: dict[str, Any] = {"model": model, "engine": None, "record": None, "error": None}
        try:
            conversion = call.run(convert, model, dataclasses.replace(call.settings, output=output))
        except Failure as failure:
            codes.append(failure.exit_code)
            result["error"] = call.report_failure(failure)
        else:
            codes.append(conversion.exit_code)
            result |= {"engine": conversion.engine, "record": conversion.record}
            call.show(reports.conversion_report(conversion))
        results.append(result | {"exit_code": codes[-1]})
        if codes[-1] is ExitCode.CANCELLED:
            break
    first_error = next((result["error"] for result in results if result["error"]), None)
    return max(codes), {"error": first_error, "results": results}
