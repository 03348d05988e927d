"""Reads the command line. Only the chosen command is imported, so that help and the window come up at once."""

import argparse
import importlib
import json
import os
import sys
from pathlib import Path
from typing import NoReturn

from core.errors import ExitCode
from core.version import VERSION

# Each has a module in cli/commands, with `add_arguments(parser)` and `run(invocation)`.
_COMMANDS = {
    "convert": "repair a model, then build, verify and time its engine",
    "check": "list what stands between a model and an engine; writes nothing",
    "fix": "write the repaired model; needs no GPU",
    "inspect": "show what a model or engine holds",
    "verify": "compare an engine with its original model",
    "profile": "time an engine",
    "export": "write what a program or server needs to run an engine",
    "explain": "say what a TensorRT log means",
    "doctor": "check this machine",
    "install-desktop": "add Enginesmith to the desktop and its menus",
}
_EPILOG = """\
With no command, the window opens:  enginesmith [MODEL...]

exit codes: 0 done, 1 refused or did not build, 2 wrong usage, 3 wrong answers,
4 something is missing from this machine, 130 cancelled"""


class _Parser(argparse.ArgumentParser):
    wants_json = False

    def error(self, message: str) -> NoReturn:
        next_step = f"See {self.prog} --help."
        if self.wants_json:
            error = {"cause": message, "next_step": next_step, "details": [], "nodes": []}
            print(json.dumps({"exit_code": ExitCode.USAGE, "error": error}))
        print(f"{self.prog}: {message}\n{next_step}", file=sys.stderr)
        sys.exit(ExitCode.USAGE)


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    """`command` is None for the window."""
    first = argv[0] if argv else "."
    if first in _COMMANDS or first.startswith("-") or not (os.path.exists(first) or "." in first):
        return _make_parser(argv).parse_args(argv)
    if any(word.startswith("-") for word in argv):
        _make_parser(argv).error(f"options need a command, as in: enginesmith convert {first}")
    return argparse.Namespace(command=None, models=[path_of(word) for word in argv])


def path_of(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _make_parser(argv: list[str]) -> _Parser:
    parser = _Parser(
        prog="enginesmith",
        description="Turns a model into a TensorRT engine that is proven right and timed.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.wants_json = "--json" in argv
    parser.add_argument("--version", action="version", version=f"Enginesmith {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        command.wants_json = parser.wants_json
        if name == argv[0]:
            module = importlib.import_module(f"cli.commands.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON document; progress goes to stderr")
            command.add_argument("-v", "--verbose", action="store_true", help="show TensorRT's whole log")
            command.set_defaults(run=module.run)
    return parser
