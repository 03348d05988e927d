"""Finds the processes that a test started, by a variable in their environment."""

import contextlib
import time
from pathlib import Path


def tagged(assignment, word=""):
    """Those that have NAME=VALUE, and `word` in their command line."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            has_tag = assignment.encode() in (folder / "environ").read_bytes().split(b"\0")
            if has_tag and word.encode() in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return outcome
