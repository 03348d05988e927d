"""Searches a log a slice at a time, so that no pattern can hang its caller."""

import contextlib
import re
import signal
import warnings
from collections.abc import Callable, Iterator
from types import FrameType

from core.errors import UsageError
from core.model.index import UNNAMED

_LONGEST_PATTERN = 500
_MOST_READ = 4000  # characters of a line
_SLICE_SECONDS = 0.02
_TRIES = 4


class _SliceOver(Exception):
    pass


class Search:
    """Plain text, a "whole name" in quotes, or a regular expression. Letter case never matters."""

    def __init__(self, text: str, is_regex: bool = False) -> None:
        if len(text) > _LONGEST_PATTERN:
            raise UsageError(f"A search can have at most {_LONGEST_PATTERN} characters.")
        if is_regex:
            # One match from the start of the line, since `re` looks for signals only within a match.
            self._find = _compile(text, "(?s:.*?)(?:{})").match
        elif len(text) > 2 and text[0] == text[-1] == '"':
            name = re.escape(text[1:-1])
            self._find = re.compile(rf"{name}(?:(?<![\w/]{name})|(?<={UNNAMED}{name}))(?![\w/])", re.I).search
        else:
            self._find = re.compile(re.escape(text), re.I).search
        self._tries_left = _TRIES

    def among(self, lines: list[int], text_of: Callable[[int], str]) -> tuple[list[int], int]:
        """The lines that match, and how many were looked at before the slice ended. Only for the main thread."""
        found, done = [], 0
        with contextlib.suppress(_SliceOver), _limited_time():
            for line in lines:
                if self._find(text_of(line), 0, _MOST_READ):
                    found.append(line)
                done += 1
        self._tries_left = _TRIES if done or not lines else self._tries_left - 1
        if not self._tries_left:
            raise UsageError("This pattern takes too long.", "Avoid a repeat inside a repeat, such as (a+)+.")
        return [line for line in found if done and line <= lines[done - 1]], done


def _compile(text: str, frame: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            flags = re.compile(text, re.I).flags
            return re.compile(frame.format(re.sub(r"^(\(\?[a-z]+\))+", "", text)), flags)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise UsageError(f"Not a regular expression: {getattr(error, 'msg', error)}.") from error


@contextlib.contextmanager
def _limited_time() -> Iterator[None]:
    """Counts processor time, so a busy machine does not make a pattern look slow."""
    is_running = True

    def interrupt(number: int, frame: FrameType | None) -> None:
        if is_running:
            raise _SliceOver

    signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, _SLICE_SECONDS)
        yield
    finally:
        is_running = False
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
