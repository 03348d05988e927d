"""Follows TensorRT's verbose log, which before version 10 is the only sign of what a build is doing."""

import re

from core.events import Progress

PARSING = re.compile(r"Parsing node: (.*) \[(\w+)\]")
_LAYER_COUNT = re.compile(r"After .*: (\d+) layers")
TIMING = re.compile(r"-+ Timing Runner: (?!Optimizer Reformat)(.*) \(")
_LAYOUT_SHARE = 0.35  # layouts are timed first, at roughly one and a half steps a layer


class BuildLog:
    def __init__(self) -> None:
        self.reports_progress = False  # TensorRT's own figures are arriving, so estimates are not needed
        self.parsing: tuple[str, str] | None = None  # the name and operator of the node in the parser
        self.timing = ""  # the layer whose kernels are being timed
        self._layers = 0
        self._layouts_done = 0
        self._layers_done = 0

    def follow(self, text: str) -> Progress | None:
        if match := PARSING.match(text):
            self.parsing = (match[1], match[2])
        elif match := TIMING.match(text):
            self.timing = match[1]
        elif match := _LAYER_COUNT.match(text):
            self.parsing = None
            self._layers = int(match[1])
        elif text.startswith("=====") and self._layers and not self.reports_progress:
            return self._step(text)
        return None

    def _step(self, text: str) -> Progress:
        if "reformatting" in text:
            self._layouts_done += 1
        else:
            self._layers_done += 1
        if not self._layers_done:
            return Progress(_LAYOUT_SHARE * min(self._layouts_done / (1.5 * self._layers), 1), "timing memory layouts")
        done = min(self._layers_done, self._layers)
        fraction = _LAYOUT_SHARE + (1 - _LAYOUT_SHARE) * (done - 1) / self._layers
        return Progress(fraction, f"timing kernels for layer {done} of {self._layers}")
