"""The command line's grammar. It imports nothing heavy, so that help and the window come up at once."""

import argparse
import functools
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from core.errors import ExitCode, UsageError
from core.repair.targets import find_target
from core.settings import OPTIMIZATION_LEVELS, Precision, Settings
from core.shapes.ranges import parse_request
from core.version import VERSION

_EPILOG = """\
With no command, the window opens:  enginesmith [MODEL...]

exit codes: 0 done, 1 refused or did not build, 2 wrong usage, 3 wrong answers,
4 something is missing from this machine, 130 cancelled"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, wants_json: bool, **options: object) -> None:
        super().__init__(allow_abbrev=False, **options)  # type: ignore[arg-type]
        self._wants_json = wants_json

    def error(self, message: str) -> NoReturn:
        next_step = f"See {self.prog} --help."
        if self._wants_json:
            error = {"cause": message, "next_step": next_step, "details": [], "nodes": []}
            print(json.dumps({"exit_code": ExitCode.USAGE, "error": error}))
        print(f"{self.prog}: {message}\n{next_step}", file=sys.stderr)
        sys.exit(ExitCode.USAGE)


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    """`command` is None for the window."""
    parser, commands = _make_parser("--json" in argv)
    first = argv[0] if argv else "."
    names_a_file = first not in commands and not first.startswith("-") and (os.path.exists(first) or "." in first)
    if not names_a_file:
        return parser.parse_args(argv)
    if any(word.startswith("-") for word in argv):
        parser.error(f"options need a command, as in: enginesmith convert {first}")
    return argparse.Namespace(command=None, models=[_path(word) for word in argv])


def settings_from(arguments: argparse.Namespace) -> Settings:
    """Options are stored under the names of the settings; a command that lacks one leaves its default."""
    given = {name: value for name, value in vars(arguments).items() if name in Settings.__dataclass_fields__}
    return Settings(**{name: tuple(value) if isinstance(value, list) else value for name, value in given.items()})  # type: ignore[arg-type]


def _make_parser(wants_json: bool) -> tuple[argparse.ArgumentParser, list[str]]:
    parser = _Parser(
        wants_json,
        prog="enginesmith",
        description="Turns a model into a TensorRT engine that is proven right and timed.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"Enginesmith {VERSION}")
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", parser_class=functools.partial(_Parser, wants_json)
    )  # type: ignore[call-overload]

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        command.add_argument("--json", action="store_true", help="print one JSON document; progress goes to stderr")
        command.add_argument("-v", "--verbose", action="store_true", help="show TensorRT's whole log")
        return command

    convert = add_command("convert", "repair a model, then build, verify and time its engine")
    convert.add_argument("models", nargs="+", type=_path, metavar="MODEL")
    convert.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        dest="destination",
        help="the engine's path, or a folder (default: beside the model)",
    )
    _add_shape(convert)
    _add_precision(convert, "auto (the default) gives FP16 if that verifies, otherwise FP32")
    convert.add_argument("--no-repair", action="store_false", dest="repair", help="give TensorRT the model as it is")
    convert.add_argument(
        "--no-timing", action="store_false", dest="timing", help="verify the engine, but do not time it"
    )
    _add_repair_options(convert)
    _add_builder_options(convert)
    _add_runner_options(convert)

    check = add_command("check", "list what stands between a model and an engine; writes nothing")
    fix = add_command("fix", "write the repaired model; needs no GPU")
    fix.add_argument("-o", "--output", required=True, type=_path, metavar="OUT.onnx", dest="destination")
    _add_precision(fix, "fp16 writes that precision into the graph; the default leaves it as it is")
    for command in (check, fix):
        command.add_argument("model", type=_path, metavar="MODEL")
        _add_shape(command)
        _add_repair_options(command)
        _add_runner_options(command)

    inspect = add_command("inspect", "show what a model or engine holds")
    inspect.add_argument("file", type=_path, metavar="MODEL|ENGINE")

    verify = add_command("verify", "compare an engine with its original model")
    verify.add_argument("engine", type=_path, metavar="ENGINE")
    verify.add_argument("--model", type=_path, help="default: the one in the engine's record")
    _add_precision(verify, "whose limits to judge by (default: the record's, or FP16's with no record)")
    _add_runner_options(verify)

    profile = add_command("profile", "time an engine")
    profile.add_argument("engine", type=_path, metavar="ENGINE")
    _add_runner_options(profile)

    _add_python(add_command("doctor", "check this machine"))
    return parser, list(commands.choices)


def _add_shape(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--shape",
        action="append",
        default=[],
        dest="shapes",
        type=_checked(parse_request),
        metavar="NAME=SHAPE",
        help="an input's shape (1x3x224x224) or range (MIN,OPT,MAX); repeatable",
    )


def _add_precision(command: argparse.ArgumentParser, meaning: str) -> None:
    choices = "|".join(precision.value for precision in Precision)
    command.add_argument("--precision", type=_precision, default=Precision.AUTO, metavar=choices, help=meaning)


def _add_repair_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--install-tensorflow", action="store_true", help="if a model needs TensorFlow, install it without asking")
    add(
        "--target",
        type=_checked(lambda text: find_target(text).key),
        help="what to repair for: 6.0, 7.1, 8.2, 8.5 ... rtx, or jetpack-5.1 (default: the TensorRT in use)",
    )
    add(
        "--skip",
        action="extend",
        default=[],
        type=lambda text: text.upper().replace(",", " ").split(),
        metavar="CODE",
        help="a repair to leave out; repeatable",
    )


def _add_builder_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--workspace", type=int, dest="workspace_mib", metavar="MIB", help="default: sized from free memory")
    add("--optimization-level", type=int, choices=OPTIMIZATION_LEVELS, metavar="0..5", help="TensorRT 8.6 and later")
    add("--dla", type=int, dest="dla_core", metavar="CORE", help="build for this DLA core, with GPU fallback")
    add("--cudnn", action="store_true", help="also try cuDNN's kernels, which take much memory")


def _add_runner_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--plugin",
        action="append",
        default=[],
        dest="plugins",
        type=lambda text: _path(text).absolute(),
        metavar="LIBRARY",
        help="a plugin library to load; repeatable",
    )
    _add_python(command)


def _add_python(command: argparse.ArgumentParser) -> None:
    command.add_argument("--python", metavar="PATH", help="the Python that has TensorRT (default: found automatically)")


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _precision(text: str) -> Precision:
    try:
        return Precision(text.lower())
    except ValueError:
        raise argparse.ArgumentTypeError(f"choose one of {', '.join(item.value for item in Precision)}") from None


def _checked(parse: Callable[[str], object]) -> Callable[[str], object]:
    def convert(text: str) -> object:
        try:
            return parse(text)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert
