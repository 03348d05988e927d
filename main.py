"""Opens the window, or runs a command."""

import os
import sys

from cli.arguments import parse_arguments
from core.errors import ExitCode


def main(argv: list[str]) -> int:
    arguments = parse_arguments(argv)
    if arguments.command:
        from cli.invocation import run_command

        return run_command(arguments)
    if problem := _why_no_window():
        print(problem, file=sys.stderr)
        return ExitCode.MISSING
    from gui.app import run_window

    return run_window(arguments.models)


def _why_no_window() -> str:
    """Qt would abort the process in either case."""
    from launcher.qt_libraries import ensure_installed
    from launcher.steps import SetupError

    if os.environ.get("QT_QPA_PLATFORM", "xcb") != "xcb":
        return ""
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "There is no display for the window. In a terminal, use: enginesmith convert MODEL"
    try:
        ensure_installed()
    except SetupError as error:
        return str(error)
    return ""


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
