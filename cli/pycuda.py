"""The offer to build PyCUDA on a remote board."""

import dataclasses
from argparse import ArgumentParser

from cli.invocation import Invocation
from cli.terminal import can_ask, confirm
from core.engine.client import probe_toolchain
from core.errors import Cancelled, Failure
from core.remote.pycuda import build_pycuda, pycuda_offer


def add_pycuda_option(command: ArgumentParser) -> None:
    command.add_argument(
        "--install-pycuda", action="store_true", help="if a host lacks PyCUDA, build it without asking"
    )


def offer_pycuda(call: Invocation, host: str) -> None:
    if not (call.arguments.install_pycuda or can_ask()):
        return
    settings = dataclasses.replace(call.settings, host=host)
    try:
        question = pycuda_offer(call.run(probe_toolchain, settings))
    except Cancelled:
        raise
    except Failure:  # the command itself meets it again, and reports it
        return
    if question and (call.arguments.install_pycuda or confirm(question)):
        call.run(build_pycuda, settings)
