"""Runs set-up commands with a sign of life, and keeps their output for when they fail."""

import subprocess
import sys
import tempfile
import time
from typing import Callable, Dict, List, Optional, Sequence

watchers: List[Callable[[str], None]] = []  # each is told the title of a step as it starts


class SetupError(Exception):
    """Its message says what failed and what to do."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def succeeds(command: Sequence[str]) -> bool:
    try:
        quiet = subprocess.DEVNULL
        return subprocess.call(command, stdin=quiet, stdout=quiet, stderr=quiet) == 0
    except OSError:
        return False


def run_step(title: str, command: Sequence[str], remedy: str, env: Optional[Dict[str, str]] = None) -> None:
    started = time.monotonic()
    for watcher in watchers:
        watcher(title)
    live = sys.stderr.isatty()
    if not live:
        say("  {}...".format(title))
    with tempfile.NamedTemporaryFile() as log:

        def last_lines(count: int) -> str:
            with open(log.name, encoding="utf-8", errors="replace") as text:
                return "\n".join(text.read().strip().splitlines()[-count:])

        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)
        while process.poll() is None:
            if live:
                line = "  {} ({:.0f} s) {}".format(title, time.monotonic() - started, last_lines(1).strip())
                print("\r\033[K" + line[:79], end="", file=sys.stderr, flush=True)
            time.sleep(0.1)
        if live:
            say("\r\033[K  {} ({:.0f} s)".format(title, time.monotonic() - started))
        if process.returncode:
            raise SetupError("{}\n\n{} failed. {}".format(last_lines(12), title, remedy))
