"""Sorts a log's warnings and errors into the root cause, its consequences, and what does not matter."""

import re
from dataclasses import dataclass, field
from enum import Enum

from core.engine.build_log import PARSING
from core.events import Severity
from core.logs import messages
from core.logs.known import missing_operator, recognise, unknown_error
from core.logs.lines import Line
from core.logs.messages import Kind, Message
from core.logs.steps import Step

_MOST_ISSUES = 300  # after that, only messages that are known get an entry of their own
_MOST_READ = 1500  # characters of a line
_MOST_NODES = 50
_NEARBY = 8  # lines between an error and the one that names its node
_LONGEST_DUMP = 300  # lines of a node that the parser prints

_PLACES = (
    re.compile(r'While parsing node number \d+ \[(?P<operator>[\w.:]+)(?: -> "(?P<node>[^"]*)")?'),
    re.compile(r"In node -?\d+ with name: (?P<node>\S*) and operator: (?P<operator>\S*)"),
    re.compile(r'^(?:Node name: |name: ")(?P<node>[^"]+)'),
    re.compile(r"(?:registered for op: |could not find plugin:? |^check(?=\w+: false))(?P<operator>\w+)"),
    re.compile(r"(?:Invalid Node - |Unused Input: |Validator error: |implementation for node )(?P<node>\S*[^\s:.])"),
)
_LOOKS_LIKE_ERROR = re.compile(r"[\w.]{0,80}(?:Error|Exception): |\[\d+\] |In node -?\d|Assertion failed|what\(\):")
_MILD = (Kind.SUSPECT, Kind.WARNING, Kind.HARMLESS)
# A line's own label outranks a phrase in it.
_MISFITS = {(Severity.ERROR, Kind.HARMLESS), (Severity.ERROR, Kind.RECOVERY), (Severity.WARNING, Kind.CONSEQUENCE)}
_NUMBERS = re.compile(r"\b\d[\w.]*")


class Role(str, Enum):
    """In the order of their importance."""

    ROOT = "root cause"
    ERROR = "error"
    CONSEQUENCE = "consequence"
    WARNING = "warning"
    RECOVERED = "recovered"  # an error after which the run went on
    HARMLESS = "harmless"
    CONTEXT = "context"


@dataclass(eq=False)
class Issue:
    """One message, however often it came."""

    message: Message
    severity: Severity
    line: int  # the first, from 0
    text: str
    is_known: bool
    count: int = 0
    nodes: list[str] = field(default_factory=list)  # by their names or their outputs'
    role: Role = Role.ERROR
    next_step: str = ""

    @property
    def explanation(self) -> str:
        is_cleared = self.role is Role.HARMLESS and self.message.kind is Kind.SUSPECT
        return self.message.explanation + " It did not stop this run." * is_cleared

    @property
    def step(self) -> Step | None:
        return self.message.step if self.next_step else None

    def overview(self) -> dict[str, object]:
        message = self.message
        return {
            "role": self.role,
            "title": message.title,
            "explanation": self.explanation,
            "next_step": self.next_step,
            "rule": message.code or None,
            "nodes": self.nodes,
            "text": self.text,
            "count": self.count,
        }


def without_numbers(text: str) -> str:
    """Equal for lines that repeat each other."""
    return _NUMBERS.sub("", text)


class Issues:
    def __init__(self) -> None:
        self.all: list[Issue] = []
        self._numbers: dict[tuple[int, Severity, str], int] = {}
        self._recovered_at = -1  # errors before this line did not stop the run
        self._suspects: set[str] = set()
        self._own_next_step = ""
        self._node = self._operator = ""
        self._place_until: float = -1  # the last line that the node and operator apply to
        self._dump_until = -1
        self._error_at = -1  # a line that the one before announced as an error
        self._last_cause: Issue | None = None

    def add(self, index: int, line: Line, is_probing: bool) -> tuple[Severity, int | None]:
        """The line's severity, and the position in `all` of its issue."""
        severity, text = line.severity, line.text[:_MOST_READ]
        if text.startswith(("Parsing node: ", "Original: ", "Marking ")):
            parsing = PARSING.match(text)
            self._node, self._operator = parsing.groups() if parsing else ("", "")
            self._place_until = float("inf")
        if severity is Severity.VERBOSE:
            return severity, None
        if text.startswith(messages.NEXT_STEP):
            self._own_next_step = text.removeprefix(messages.NEXT_STEP)
            return Severity.INFO, None
        self._locate(index, text)
        if self._is_in_dump(index, text):
            return Severity.INFO, None
        message = recognise(text, self._suspects)
        if message and (severity, message.kind) in _MISFITS:
            message = None
        if message and message.kind is Kind.RECOVERY:
            self._recovered_at = index
            self._own_next_step = ""
            return severity or Severity.INFO, None
        if message and message.kind is Kind.SUSPECT:
            self._suspects.add(message.topic)
        severity = self._severity(index, line, message)
        if text.endswith(":") and "In function" in text:
            self._error_at = index + 1
        is_ours = message is messages.OWN_FAILURE or text.startswith(messages.TAKE_NOTE)
        if is_probing and severity >= Severity.WARNING and line.severity and not is_ours:
            return Severity.INFO, self._count(index, text, Severity.INFO, messages.PROBE)
        if severity is Severity.INFO and not (message and message.kind is Kind.SUSPECT):
            return severity, None
        return severity, self._count(index, text, severity, message)

    @property
    def root(self) -> Issue | None:
        recent = [item for item in self.all if item.line > self._recovered_at]
        root = min((item for item in recent if item.severity is Severity.ERROR), key=_distance_from_cause, default=None)
        if root and root.message.kind in (Kind.CONSEQUENCE, Kind.CONTEXT):  # then warnings of memory are the best guess
            root = next((item for item in recent if item.message.topic == "memory"), root)
        return root

    def ranked(self) -> list[Issue]:
        """Gives each its role as the log now stands, and lists those worth reading, the most important first."""
        root = self.root
        for issue in self.all:
            issue.role = self._role(issue, root)
            issue.next_step = self._next_step(issue)
        order = list(Role)
        return sorted((item for item in self.all if item.role is not Role.CONTEXT), key=lambda i: order.index(i.role))

    def _locate(self, index: int, text: str) -> None:
        for pattern in _PLACES:
            if found := pattern.search(text):
                if index > self._place_until or pattern in _PLACES[:2]:
                    self._node = self._operator = ""
                given = found.groupdict()
                self._node = given.get("node") or self._node
                self._operator = given.get("operator") or self._operator
                self._place_until = index + _NEARBY
                cause = self._last_cause
                if cause and self._node and not cause.nodes and index - cause.line <= _NEARBY:
                    cause.nodes.append(self._node)

    def _is_in_dump(self, index: int, text: str) -> bool:
        if "--- Begin node ---" in text:
            self._dump_until = index + _LONGEST_DUMP
        if index > self._dump_until:
            return False
        if "--- End node ---" in text or "In function" in text:
            self._dump_until = -1
        self._place_until = index + _NEARBY
        return "In function" not in text

    def _severity(self, index: int, line: Line, message: Message | None) -> Severity:
        if line.severity is not None:
            return line.severity
        if message:
            return Severity.WARNING if message.kind in _MILD else Severity.ERROR
        is_error = index == self._error_at or _LOOKS_LIKE_ERROR.match(line.text) or "Error Code " in line.text
        return Severity.ERROR if is_error else Severity.INFO

    def _count(self, index: int, text: str, severity: Severity, known: Message | None) -> int | None:
        node, operator = (self._node, self._operator) if index <= self._place_until else ("", "")
        if known is messages.MISSING_OPERATOR:
            message = missing_operator(operator)
        elif known is messages.OWN_FAILURE:
            message = Message(Kind.VAGUE, known.signatures, text.removeprefix(messages.STOPPED))
            node = ""
        elif known:
            message = known
            if known.kind in _MILD:
                severity = min(severity, Severity.WARNING)
        elif severity is Severity.ERROR:
            message = unknown_error(text, operator)
        else:
            message = Message(Kind.WARNING, (), text[:200])
        attempt = self._recovered_at if severity is Severity.ERROR or message.kind is Kind.SUSPECT else -1
        key = attempt, severity, message.title if known else without_numbers(message.title)
        if key not in self._numbers:
            if len(self.all) >= _MOST_ISSUES * (1 + (severity is Severity.ERROR) + bool(known)):
                return None
            self._numbers[key] = len(self.all)
            self.all.append(Issue(message, severity, index, text, known is not None))
        issue = self.all[self._numbers[key]]
        issue.count += 1
        if message.kind in (Kind.CAUSE, Kind.VAGUE):
            self._last_cause = issue if message.kind is Kind.CAUSE else None
            if node and node not in issue.nodes and len(issue.nodes) < _MOST_NODES:
                issue.nodes.append(node)
        return self._numbers[key]

    def _role(self, issue: Issue, root: Issue | None) -> Role:
        kind = issue.message.kind
        if issue is root:
            return Role.ROOT
        if kind is Kind.SUSPECT:
            is_unrelated = root and root.is_known and root.message.topic != issue.message.topic
            return Role.HARMLESS if is_unrelated or issue.line < self._recovered_at else Role.WARNING
        if kind in (Kind.HARMLESS, Kind.CONTEXT):
            return Role[kind.name]
        if issue.severity is not Severity.ERROR:
            return Role.WARNING
        if not root or issue.line < self._recovered_at:
            return Role.RECOVERED
        if kind is Kind.CONSEQUENCE or (kind is Kind.VAGUE and issue.line > root.line):
            return Role.CONSEQUENCE
        is_elsewhere = issue.nodes and not set(issue.nodes) & set(root.nodes)
        return Role.ERROR if issue.line < root.line or is_elsewhere else Role.CONSEQUENCE

    def _next_step(self, issue: Issue) -> str:
        if issue.role is Role.ROOT:
            is_symptom = issue.message.kind in (Kind.CONSEQUENCE, Kind.CONTEXT)
            return messages.FIND_THE_CAUSE if is_symptom else self._own_next_step or issue.message.next_step
        return issue.message.next_step if issue.role in (Role.ERROR, Role.WARNING) else ""


def _distance_from_cause(issue: Issue) -> int:
    kind = issue.message.kind
    if kind is Kind.CAUSE:
        return 0 if issue.is_known else 2
    if issue.message.signatures == messages.OWN_FAILURE.signatures:
        return 1
    return {Kind.VAGUE: 3, Kind.CONSEQUENCE: 4}.get(kind, 5)
