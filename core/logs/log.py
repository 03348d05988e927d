"""A log that is read a line at a time, and what is understood of it so far."""

from array import array
from collections.abc import Iterable

from core.events import Severity
from core.logs.issues import Issue, Issues
from core.logs.lines import Line
from core.logs.messages import Kind
from core.logs.timeline import Timeline
from core.units import count_of

HEADING = 4  # in place of a severity, for a line that only announces a stage


class Log:
    """The text is one buffer, so that a million lines take little memory and no time to save or drop."""

    def __init__(self, lines: Iterable[Line] = ()) -> None:
        self.issues = Issues()
        self.timeline = Timeline()
        self.severities = bytearray()
        self.written = bytearray()  # as it is saved
        self._starts, self._ends = array("Q"), array("Q")
        self._issue_numbers = array("h")
        for line in lines:
            self.add(line)

    def __len__(self) -> int:
        return len(self.severities)

    @property
    def summary(self) -> str:
        lines = count_of(len(self), "line")
        if self.issues.root:
            return f"The run failed. The log has {lines}."
        has_errors = any(issue.severity is Severity.ERROR for issue in self.issues.all)
        return f"No error{' that stopped the run' * has_errors} in {lines}."

    def add(self, line: Line) -> None:
        if not line.text:
            return
        index = len(self.severities)
        is_heading = self.timeline.add(index, line.text, line.time)
        severity, number = self.issues.add(index, line, self.timeline.is_probing)
        self.severities.append(HEADING if is_heading else severity)
        self._issue_numbers.append(-1 if number is None else number)
        self.written += line.prefix.encode()
        self._starts.append(len(self.written))
        self.written += f"{line.text}\n".encode(errors="replace")
        self._ends.append(len(self.written) - 1)

    def text(self, line: int) -> str:
        return self.written[self._starts[line] : self._ends[line]].decode()

    def issue(self, line: int) -> Issue | None:
        number = self._issue_numbers[line]
        return self.issues.all[number] if number >= 0 else None

    def is_problem(self, line: int) -> bool:
        issue = self.issue(line)
        return self.severities[line] >= Severity.WARNING and not (issue and issue.message.kind is Kind.HARMLESS)
