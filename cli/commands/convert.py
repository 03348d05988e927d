"""enginesmith convert"""

import dataclasses
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from cli import options, reports
from cli.arguments import path_of
from cli.invocation import Invocation, Outcome
from cli.pycuda import add_pycuda_option, offer_pycuda
from cli.terminal import plain
from core.destinations import engine_paths
from core.errors import ExitCode, Failure
from core.remote.fleet import HostResult, comparison, convert_on_hosts
from core.remote.hosts import check_host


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
    add_pycuda_option(command)


def run(call: Invocation) -> Outcome:
    models: list[Path] = call.arguments.models
    hosts = list(dict.fromkeys(map(check_host, call.arguments.hosts)))
    paths = iter(engine_paths(models, call.arguments.destination, hosts or [None]))
    for host in hosts:
        offer_pycuda(call, host)
    results = []
    for model in models:
        if len(models) > 1:
            call.show(iter([plain(f"\n{model}", "bold underline")]))
        found = _convert(call, model, {host: next(paths) for host in hosts or [""]})
        for result in found:
            if len(found) > 1:
                call.show(iter([plain(f"\n{result.host}", "bold underline")]))
            results.append(_report(call, model, result))
        if any(result.exit_code is ExitCode.CANCELLED for result in found):
            break
        if len(found) > 1:
            call.show(reports.table(comparison(found), f"\n{model.name} on each host"))
    first_error = next((result["error"] for result in results if result["error"]), None)
    return max(result["exit_code"] for result in results), {"error": first_error, "results": results}


def _convert(call: Invocation, model: Path, outputs: dict[str, Path]) -> list[HostResult]:
    """The host "" is this machine."""
    (host, output), *others = outputs.items()
    try:
        if others:
            return call.run(convert_on_hosts, model, outputs, call.settings)
        from core.pipeline import convert

        settings = dataclasses.replace(call.settings, host=host or None, output=output)
        return [HostResult(host, call.run(convert, model, settings))]
    except Failure as failure:
        return [HostResult(host, failure) for host in outputs]


def _report(call: Invocation, model: Path, result: HostResult) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "model": model,
        "host": result.host or None,
        "engine": None,
        "record": None,
        "error": None,
    }
    if isinstance(result.outcome, Failure):
        fields["error"] = call.report_failure(result.outcome)
    else:
        fields |= {"engine": result.outcome.engine, "record": result.outcome.record}
        call.show(reports.conversion_report(result.outcome))
    return fields | {"exit_code": result.exit_code}
