"""Opens the window, or runs a command. pip installs this file as enginesmith/__main__.py, with the rest beside it."""

import gc
import os
import sys
from pathlib import Path
from typing import NoReturn

_ROOT = os.path.dirname(os.path.realpath(__file__))
if _ROOT not in sys.path:
    sys.path.insert(0, _ROOT)


def main(argv: list[str] | None = None) -> int:
    gc.set_threshold(100_000)  # modules and graphs are a great many small objects, and nearly all of them stay
    from cli.arguments import parse_arguments

    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    if arguments.command:
        from cli.invocation import run_command

        return run_command(arguments)
    try:
        return _open_window(arguments.models)
    except Exception as error:
        _give_up(error)


def set_up() -> int:
    """enginesmith-setup, which adds what pip cannot: Qt's system libraries, and PyCUDA for TensorRT's own Python."""
    import argparse

    from core.folders import RUNNER_PACKAGES, SETUP_COMMAND
    from launcher.prepare import add_system_parts, run_locked

    argparse.ArgumentParser(description=set_up.__doc__).parse_args()
    return run_locked(
        lambda folder: add_system_parts(sys.executable, folder, SETUP_COMMAND), str(RUNNER_PACKAGES.parent)
    )


def _open_window(models: list[Path]) -> int:
    from core import handover

    listener = handover.listen()
    if not listener and handover.hand_over(models):
        print("Enginesmith is already open, so that window is used.", file=sys.stderr)
        return 0
    _check_display()
    from gui.app import run_window

    return run_window(models, listener or handover.listen(), _give_up)


def _check_display() -> None:
    """Qt would abort the process in either case, with a message that helps nobody."""
    from core.errors import MissingRequirement
    from launcher.dialogs import has_display
    from launcher.qt_libraries import ensure_installed
    from launcher.steps import SetupError

    if os.environ.get("QT_QPA_PLATFORM", "xcb") != "xcb":
        return
    if not has_display():
        raise MissingRequirement("There is no display for the window.", "In a terminal, use: enginesmith convert MODEL")
    try:
        ensure_installed()
    except SetupError as error:
        raise MissingRequirement(str(error)) from error


def _give_up(error: Exception) -> NoReturn:
    """Ends at once, since Qt may be about to abort or have threads running."""
    from core.errors import as_failure
    from launcher.dialogs import report_failure

    failure = as_failure(error)
    report_failure(str(failure))
    os._exit(failure.exit_code)


if __name__ == "__main__":
    sys.exit(main())
