"""The lines of a log that pass a filter, by stage and with repeats collapsed."""

from array import array
from bisect import bisect_right

from core.events import Severity
from core.logs.issues import without_numbers
from core.logs.log import HEADING, Log
from core.logs.search import Search
from core.logs.timeline import Span

_LINES_PER_SLICE = 3000


class Section:
    """What is shown of one stage. A run is a line and those that repeat it."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self.lines = array("L")
        self.runs = array("L")  # where each starts in `lines`
        self.marks = bytearray()  # for each run, its severity if it is a problem, and otherwise 0

    def run(self, number: int) -> array:
        return self.lines[self.runs[number] : self._end(number)]

    def first_line(self, number: int) -> int:
        return self.lines[self.runs[number]]

    def run_length(self, number: int) -> int:
        return self._end(number) - self.runs[number]

    def run_at(self, line: int) -> int:
        return max(bisect_right(self.runs, bisect_right(self.lines, line) - 1) - 1, 0)

    def expand(self, number: int) -> None:
        added = array("L", range(self.runs[number] + 1, self._end(number)))
        self.runs[number + 1 : number + 1] = added
        self.marks[number:number] = bytes([self.marks[number]]) * len(added)

    def _end(self, number: int) -> int:
        return self.runs[number + 1] if number + 1 < len(self.runs) else len(self.lines)


class Excerpt:
    def __init__(self, log: Log, least: Severity, search: Search | None = None, collapses: bool = True) -> None:
        self.sections: list[Section] = []
        self._log, self._least, self._search, self._collapses = log, least, search, collapses
        self._scanned = 0
        self._last: object = None

    @property
    def is_complete(self) -> bool:
        return self._scanned == len(self._log)

    def advance(self) -> None:
        """Looks at a few more lines. Raises a Failure if the search is too slow."""
        log, spans = self._log, self._log.timeline.spans
        stage = bisect_right(spans, self._scanned, key=lambda span: span.first_line) - 1
        end = min(self._scanned + _LINES_PER_SLICE, spans[stage + 1].first_line if stage + 1 < len(spans) else len(log))
        least, severities = int(self._least), log.severities[self._scanned : end]
        lines = [line for line, severity in enumerate(severities, self._scanned) if least <= severity < HEADING]
        if self._search:
            found, done = self._search.among(lines, log.text)
            lines, end = found, lines[done] if done < len(lines) else end
        self._scanned = end
        shows_every_stage = self._least <= Severity.INFO and not self._search
        if lines or (shows_every_stage and spans[stage].title):
            self._add(spans[stage], lines)

    def _add(self, span: Span, lines: list[int]) -> None:
        if not self.sections or self.sections[-1].span is not span:
            self.sections.append(Section(span))
            self._last = None
        log, section = self._log, self.sections[-1]
        for position, line in enumerate(lines, len(section.lines)):
            severity = log.severities[line]
            key = (severity, without_numbers(log.text(line)[:300]), log.issue(line)) if self._collapses else line
            if key != self._last:
                self._last = key
                section.runs.append(position)
                section.marks.append(severity if severity and log.is_problem(line) else 0)
        section.lines.extend(lines)
