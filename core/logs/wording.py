"""How TensorRT words things, for both a running build and a log."""

import re

FREE_MEMORY = "Close other programs, or lower the workspace or the largest shape."
NEEDS_PLUGIN = "Load a plugin library that provides it (--plugin), or export the model without that operator."
OUT_OF_MEMORY = ("out of memory", "outofmemory", "insufficient memory", "memory is insufficient", "nvmapmem")
NO_IMPORTER = ("plugin not found", "no importer registered", "could not find plugin", "plugin was not found")
# Source locations and error codes, which tell a user nothing.
_NOISE = re.compile(
    r"\[\w+\.\w+::[^\]]*\] ?|(\w+::\w+: )?Error Code \d+: |^\d+: |Assertion failed: |Invalid Node - \S*\s"
    r"| ?In \S+ at /\S+:\d+|Cuda Runtime \(.*"
)


def tidy(message: str) -> str:
    """TensorRT's message without its source locations, and without the condition of an assertion that has words."""
    worded = re.search(r'(?:&& |!)"(.+)"', message)
    text = worded[1].replace('" "', "") if worded else _NOISE.sub("", message)
    text = " ".join(text.split())
    wrapped = re.fullmatch(r"(?:Internal|API Usage) Error \((.*?)\)?", text)
    return (wrapped[1] if wrapped else text).strip(" .")
