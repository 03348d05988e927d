"""enginesmith doctor"""

from argparse import ArgumentParser

from cli import options, reports
from cli.invocation import Invocation, Outcome
from cli.pycuda import add_pycuda_option, offer_pycuda
from cli.terminal import plain
from core.doctor import Examination, Health, examine_machine

_HEALTH_STYLES = {Health.OK: "green", Health.LIMITED: "yellow", Health.BROKEN: "red"}


def add_arguments(command: ArgumentParser) -> None:
    options.add_machine(command)
    add_pycuda_option(command)


def run(call: Invocation) -> Outcome:
    if call.settings.host:
        offer_pycuda(call, call.settings.host)
    examination = call.run(examine_machine, call.settings)
    call.show(_report(examination))
    return examination.exit_code, {"checks": examination.checks, "toolchain": examination.toolchain}


def _report(examination: Examination) -> reports.Report:
    yield from reports.table(
        (plain(check.health.value, _HEALTH_STYLES[check.health]), check.name, f"{check.detail} {check.remedy}".strip())
        for check in examination.checks
    )
