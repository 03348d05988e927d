"""Reads a trtexec line, as people copy it from a terminal, a log or a forum, into settings."""

import dataclasses
import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.errors import UsageError
from core.settings import OPTIMIZATION_LEVELS, Precision, Settings
from core.shapes.ranges import Range, Shape, ShapeRequest, parse_shape

_LONGEST = 20_000
_TYPOGRAPHY = str.maketrans({"“": '"', "”": '"', "‘": "'", "’": "'", "\xa0": " ", "\ufeff": ""})
_PRECISIONS = ("best", "int8", "fp16", "bf16")  # the first that is given wins
_SHAPE_FLAGS = ("minshapes", "optshapes", "maxshapes", "shapes")
_MIB_PER = {"b": 2**-20, "k": 2**-10, "m": 1, "g": 2**10}
_REASONS = {
    "explicitbatch|allowgpufallback": "always so here",
    "timingcachefile": "Enginesmith keeps its own timing cache",
    "calib": "INT8 is calibrated on a folder of samples instead",
    "loadengine": "drop the engine on the window instead",
    "verbose": "the whole log is always kept",
    "warmup|duration|iterations|avgruns|percentile|usecudagraph|usespinwait|nodatatransfers|separateprofilerun"
    "|(dump|export)(profile|times)": "Enginesmith times engines in its own way",
}


@dataclass(frozen=True)
class PastedLine:
    settings: Settings
    used: tuple[str, ...]
    unused: tuple[tuple[str, str], ...]  # each flag, and why


def read_trtexec_line(text: str, settings: Settings, model: Path, inputs: Collection[str]) -> PastedLine:
    """`settings` with what the line says. Its relative paths start at the model."""
    reader = _Reader(model, inputs)
    words = _words_of(text)
    unused = {}
    # The precision and the shapes that decide come first, so that the others can be called unused.
    for word in sorted(words, key=_rank):
        try:
            reader.take(*_split(word))
        except UsageError as error:
            unused[word] = error.cause
    used = tuple(word for word in words if word not in unused)
    return PastedLine(
        reader.applied_to(settings), used, tuple((word, unused[word]) for word in words if word in unused)
    )


def beside(model: Path, text: str) -> Path:
    """A window has no visible working directory, so relative paths start at the model."""
    return model.absolute().parent / os.path.expanduser(text.strip())


class _Reader:
    def __init__(self, model: Path, inputs: Collection[str]) -> None:
        self._model, self._inputs = model, inputs
        self._changes: dict[str, Any] = {}
        self._shapes: dict[str, dict[str, Shape]] = {}

    def take(self, flag: str, value: str) -> None:
        """Raises UsageError with the reason for not using it."""
        changes = self._changes
        match flag:
            case _ if flag in _PRECISIONS and not value:
                if changes.setdefault("precision", Precision(flag)) is not Precision(flag):
                    raise UsageError(f"{changes['precision'].label} is used")
            case _ if flag in _SHAPE_FLAGS:
                self._take_shapes(flag, value)
            case "onnx":
                if Path(value).name != self._model.name:
                    raise UsageError(f"these settings are for {self._model.name}")
            case "saveengine":
                changes["output"] = self._path(value)
            case "plugins" | "staticplugins":
                changes["plugins"] = (*changes.get("plugins", ()), *map(self._path, value.split(",")))
            case "workspace":
                changes["workspace_mib"] = _mebibytes(value)
            case "mempoolsize":
                pools = dict(pool.lower().partition(":")[::2] for pool in value.split(","))
                if "workspace" in pools:
                    changes["workspace_mib"] = _mebibytes(pools.pop("workspace"))
                if pools:
                    raise UsageError("only the workspace pool is used")
            case "builderoptimizationlevel":
                changes["optimization_level"] = _number_in(value, OPTIMIZATION_LEVELS)
            case "usedlacore":
                changes["dla_core"] = _number_in(value, range(8))
            case "tacticsources":
                sources = set(value.upper().split(","))
                changes["cudnn"] = "+CUDNN" in sources
                if sources - {"+CUDNN", "-CUDNN"}:
                    raise UsageError("only the choice of cuDNN is used")
            case "buildonly" | "skipinference":
                changes["timing"] = False
            case "":
                raise UsageError("not a flag; trtexec's are written --name=value")
            case _:
                reasons = (reason for names, reason in _REASONS.items() if re.fullmatch(names, flag))
                raise UsageError(next(reasons, "Enginesmith has no such setting"))

    def applied_to(self, settings: Settings) -> Settings:
        requests = {request.name: request for request in settings.shapes}
        for name, given in self._shapes.items():
            best = next(given[flag] for flag in ("optshapes", "shapes", "maxshapes", "minshapes") if flag in given)
            requests[name] = ShapeRequest(name, Range(given.get("minshapes", best), best, given.get("maxshapes", best)))
        # With no flag trtexec builds in FP32, except for a DLA, which cannot run that.
        precision = Precision.FP16 if "dla_core" in self._changes else Precision.FP32
        settings = dataclasses.replace(settings, precision=precision, dla_core=None, shapes=tuple(requests.values()))
        return dataclasses.replace(settings, **self._changes)

    def _take_shapes(self, flag: str, value: str) -> None:
        entries = [entry.rpartition(":") for entry in value.split(",")]
        shapes = {name.strip().strip("'\""): parse_shape(shape) for name, _, shape in entries}
        if flag == "shapes" and all("optshapes" in self._shapes.get(name, ()) for name in shapes):
            raise UsageError("engines are timed at the optimal shape")
        for name in filter(self._inputs.__contains__, shapes):
            self._shapes.setdefault(name, {})[flag] = shapes[name]
        if unknown := [name for name in shapes if name not in self._inputs]:
            raise UsageError(f"the model has no input '{unknown[0]}'")

    def _path(self, text: str) -> Path:
        if not text.strip() or re.search(r"[$`\0]", text):
            raise UsageError("it needs a plain path, with no shell variable")
        return beside(self._model, text)


def _words_of(text: str) -> list[str]:
    if len(text) > _LONGEST:
        raise UsageError(f"That is more than {_LONGEST:,} characters.", "Paste only the trtexec line.")
    text = re.sub(r"\x1b\[[0-9;]*m", "", text.translate(_TYPOGRAPHY))
    text = re.sub(r"(?<!\S)[–—]-?(?=[A-Za-z])", "--", text)  # what forums make of two hyphens
    text = re.sub(r"[\\^][ \t]*\r?\n|\r?\n(?=[ \t]*--)", " ", text)
    line = re.search(r"""(?:(?:trtexec|tensorrt_rtx)(?:\.exe)?["']?[ \t]+|\A\s*)(["']?--.*)""", text)
    if not line:
        raise UsageError("That is not a trtexec line.", "Copy one such as: trtexec --onnx=model.onnx --fp16")
    lexer = shlex.shlex(line[1], posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if re.fullmatch(r"[|&;<>]+|#.*", word):  # the rest is for the shell
                return words[:-1] if words[-1:] in (["1"], ["2"]) else words
            words.append(word)
    except ValueError:
        raise UsageError("That trtexec line is cut short, or a quote in it is not closed.") from None
    return words


def _split(word: str) -> tuple[str, str]:
    flag, _, value = word.partition("=")
    return flag[2:].lower() if flag.startswith("--") else "", value


def _rank(word: str) -> int:
    order = (*_PRECISIONS, *_SHAPE_FLAGS)
    flag = _split(word)[0]
    return order.index(flag) if flag in order else len(order)


def _number_in(text: str, allowed: range) -> int:
    if text not in map(str, allowed):
        raise UsageError(f"it must be from {allowed[0]} to {allowed[-1]}")
    return int(text)


def _mebibytes(text: str) -> int:
    size = re.fullmatch(r"([0-9]{1,14}(?:\.[0-9]{1,9})?)(?:([kmg])(?:i?b)?|(b))?", text.lower())
    if not size or not float(size[1]):
        raise UsageError("that is not a size")
    return max(round(float(size[1]) * _MIB_PER[size[2] or size[3] or "m"]), 1)
