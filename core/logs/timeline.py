"""The stages of a log, and where its time went."""

import heapq
import re
from collections import defaultdict
from dataclasses import dataclass

from core.engine.build_log import TIMING
from core.events import Stage
from core.logs.messages import FINISHED, NEXT_STEP, STOPPED

_DAY = 86_400
_JITTER = 60  # seconds by which a line may seem to come before the last
_MOST_STAGES = 300
_LAYOUTS = "Changes of memory layout"
_OWN_STAGE = re.compile(rf"((?:{'|'.join(stage.activity for stage in Stage)})(?: \(.{{1,80}}\))?)(?:…|\.\.\.)$")
_PARSE, _OPTIMISE, _KERNELS, _ASSEMBLE, _RUN = (
    "Parsing the model",
    "Optimising the graph",
    "Timing kernels",
    "Assembling the engine",
    "Running the engine",
)
# How the lines start that show TensorRT to be in a stage.
_SIGNS = {
    _PARSE: "Input filename:|Start parsing network|Adding network input|Parsing node: ",
    _OPTIMISE: r"Original: \d+ layers|Applying generic optimizations",
    _KERNELS: r"(?:Local|Global) timing cache in use|=+ Computing |-+ Timing Runner",
    _ASSEMBLE: r"Formats and tactics selection completed|Detected \d+ inputs and",
    _RUN: "Starting inference|Loaded engine size",
}
_SIGN = re.compile("|".join(f"({pattern})" for pattern in _SIGNS.values()))


@dataclass
class Span:
    title: str  # empty for what comes before any stage
    first_line: int
    seconds: float = 0


class Timeline:
    def __init__(self) -> None:
        self.spans = [Span("", 0)]
        self.layer_seconds: dict[str, float] = defaultdict(float)  # spent on timing each layer's kernels
        self.is_probing = False  # Enginesmith is trying nodes on the parser
        self._own_stage = ""
        self._inner_stage = ""
        self._layer = ""
        self._time: float | None = None

    @property
    def stages(self) -> list[Span]:
        """Those that took any time."""
        return [Span(span.title or "Starting", span.first_line, span.seconds) for span in self.spans if span.seconds]

    @property
    def slowest_layers(self) -> list[tuple[str, float]]:
        return heapq.nlargest(8, self.layer_seconds.items(), key=lambda item: item[1])

    def add(self, index: int, text: str, time: float | None) -> bool:
        """Whether the line only announces a stage."""
        if time is not None and time != self._time:
            self._pass_time(time)
        if own := _OWN_STAGE.match(text):
            self._own_stage, self._inner_stage, self._layer = own[1], "", ""
            self.is_probing = own[1].startswith(Stage.REPAIR.activity)
            return self._start(own[1], index)
        if text.startswith((STOPPED, NEXT_STEP, FINISHED)):  # the wait for the next job belongs to no stage
            self._time, self.is_probing = None, False
        elif sign := _SIGN.match(text):
            self._follow_builder(list(_SIGNS)[(sign.lastindex or 1) - 1], index, text)
        return False

    def _follow_builder(self, title: str, index: int, text: str) -> None:
        if title != _KERNELS:
            self._layer = ""
        elif "Timing Runner" in text:
            self._layer = timing[1] if (timing := TIMING.match(text)) else _LAYOUTS
        is_building = self._own_stage.startswith(Stage.BUILD.activity) and title != _RUN
        if title != self._inner_stage and (is_building or not self._own_stage):
            self._inner_stage = title
            self._start(title, index)

    def _start(self, title: str, index: int) -> bool:
        if has_room := len(self.spans) < _MOST_STAGES:
            self.spans.append(Span(title, index))
        return has_room

    def _pass_time(self, time: float) -> None:
        passed = 0 if self._time is None else (time - self._time) % _DAY
        if passed < _DAY - _JITTER:
            self._time = time
        if 0 < passed < _DAY / 2:  # otherwise two programs with different clocks share the log
            self.spans[-1].seconds += passed
            if self._layer:
                self.layer_seconds[self._layer] += passed
