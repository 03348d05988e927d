"""The options that several commands share. Each is stored under the name of its setting."""

import argparse
from argparse import ArgumentParser
from collections.abc import Callable
from enum import Enum
from pathlib import Path

from cli.arguments import path_of
from core.camera.options import parse_camera
from core.errors import UsageError
from core.repair.targets import find_target
from core.samples.recipe import PRESETS, parse_recipe
from core.settings import OPTIMIZATION_LEVELS, Precision, Settings, Task, parse_budget
from core.shapes.ranges import parse_request


def settings_from(arguments: argparse.Namespace) -> Settings:
    """A command that lacks an option leaves its default."""
    given = {name: value for name, value in vars(arguments).items() if name in Settings.__dataclass_fields__}
    return Settings(**{name: tuple(value) if isinstance(value, list) else value for name, value in given.items()})  # type: ignore[arg-type]


def add_precision(command: ArgumentParser, meaning: str) -> None:
    _add_choice(command, "--precision", Precision, Precision.AUTO, meaning)


def add_model_options(command: ArgumentParser) -> None:
    def add_list(option: str, dest: str, kind: Callable[[str], object], metavar: str, meaning: str) -> None:
        command.add_argument(
            option, action="append", default=[], dest=dest, type=kind, metavar=metavar, help=f"{meaning}; repeatable"
        )

    shape = checked(parse_request)
    add_list("--shape", "shapes", shape, "NAME=SHAPE", "an input's shape (1x3x224x224) or range (MIN,OPT,MAX)")
    add_list("--cut-input", "cut_inputs", str, "TENSOR", "start the model at this tensor")
    add_list("--cut-output", "cut_outputs", str, "TENSOR", "end the model at this tensor")
    add = command.add_argument
    add("--install-tensorflow", action="store_true", help="if a model needs TensorFlow, install it without asking")
    add(
        "--target",
        type=checked(lambda text: find_target(text).key),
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


def add_accuracy_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--samples", type=_absolute, metavar="DIR", help="pictures, .npy or .npz inputs to verify and calibrate on")
    add(
        "--recipe",
        type=checked(parse_recipe),
        metavar="PRESET[,KEY=VALUE...]",
        help=f"how pictures become inputs: {', '.join(PRESETS)}, then any changes (default: proposed from the model)",
    )
    _add_choice(command, "--task", Task, None, "how answers are compared (default: recognised from the outputs)")
    add("--budget", type=checked(parse_budget), metavar="PERCENT", help="the share of answers that may change")


def add_camera(command: ArgumentParser) -> None:
    command.add_argument(
        "--camera",
        type=checked(parse_camera),
        metavar="[WxH,]bgr|rgb[,raw]",
        help="take uint8 frames and give final results, with the recipe inside the engine",
    )


def add_builder_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--quick", action="store_true", help="a shorter build, for a slightly slower engine")
    add("--rebuild", action="store_true", help="build even if an earlier engine could be reused or refitted")
    add("--workspace", type=int, dest="workspace_mib", metavar="MIB", help="default: sized from free memory")
    add("--optimization-level", type=int, choices=OPTIMIZATION_LEVELS, metavar="0..5", help="TensorRT 8.6 and later")
    add("--dla", type=int, dest="dla_core", metavar="CORE", help="build for this DLA core, with GPU fallback")
    add("--cudnn", action="store_true", help="also try cuDNN's kernels, which take much memory")


def add_plugins(command: ArgumentParser) -> None:
    command.add_argument(
        "--plugin",
        action="append",
        default=[],
        dest="plugins",
        type=_absolute,
        metavar="LIBRARY",
        help="a plugin library to load; repeatable",
    )


def add_machine(command: ArgumentParser, several_hosts: bool = False) -> None:
    add = command.add_argument
    add("--python", metavar="PATH", help="the Python that has TensorRT (default: found automatically)")
    meaning = "a board to use over SSH instead of this machine"
    if several_hosts:
        add("--host", action="append", default=[], dest="hosts", metavar="SSH_HOST", help=f"{meaning}; repeatable")
    else:
        add("--host", metavar="SSH_HOST", help=meaning)


def checked(parse: Callable[[str], object]) -> Callable[[str], object]:
    def convert(text: str) -> object:
        try:
            return parse(text)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _add_choice(command: ArgumentParser, option: str, kind: type[Enum], default: Enum | None, meaning: str) -> None:
    names = [item.value for item in kind]

    def choose(text: str) -> Enum:
        if text.lower() not in names:
            raise argparse.ArgumentTypeError(f"choose one of {', '.join(names)}")
        return kind(text.lower())

    command.add_argument(option, type=choose, default=default, metavar="|".join(names), help=meaning)


def _absolute(text: str) -> Path:
    return path_of(text).absolute()
