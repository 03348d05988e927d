"""Runs models in ONNX Runtime, in a child process."""

import contextlib
import functools
import re
import sys
import threading
from collections.abc import Callable
from typing import Any

import onnx

from core.child import Child, ChildDied
from core.events import Emit, LogLine, Severity
from core.model.inference import copy_of
from core.model.loops import GUARD_NAME, MAX_TRIPS, guard_loops
from core.model.workbench import Workbench
from core.runner.protocol import RequestError
from core.verify.inputs import Tensors

RUN_SECONDS = 300
_ENDLESS = f"a loop was still running after {MAX_TRIPS:,} trips, the limit"
# Later IR versions add only types and annotations, but ONNX Runtime refuses any version newer than itself.
_SAFE_IR_VERSION = 10


class EvaluationFailed(Exception):
    """`at_these_inputs` tells a model that might run on other inputs from one that ONNX Runtime cannot run at all."""

    def __init__(self, reason: str, at_these_inputs: bool = False) -> None:
        super().__init__(reason)
        self.at_these_inputs = at_these_inputs
        self.is_endless = reason == _ENDLESS
        self.is_unsupported = "Could not find an implementation" in reason


class OpenModel:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def run(self, inputs: Tensors) -> Tensors:
        return self._call("run", inputs=inputs)

    def close(self) -> None:
        with contextlib.suppress(EvaluationFailed):
            self._call("forget")


class Evaluator:
    """Any thread may use it."""

    def __init__(self, workbench: Workbench, emit: Emit) -> None:
        self._workbench = workbench
        self._emit = emit
        self._turn = threading.Lock()
        self._closed = False
        self._child: Child | None = self._start()

    def open(self, model: onnx.ModelProto, interpreted: bool = False) -> "OpenModel":
        """Raises EvaluationFailed."""
        copy = copy_of(model)
        copy.ir_version = min(model.ir_version, _SAFE_IR_VERSION)
        guard_loops(copy)
        path = str(self._workbench.write(copy))
        self._call("interpret" if interpreted else "open", model=path)
        return OpenModel(functools.partial(self._call, model=path))

    def close(self) -> None:
        self._closed = True
        if child := self._child:
            child.kill()  # ends a call that another thread is waiting on
        with self._turn:
            self._discard_child()

    def _call(self, command: str, **arguments: Any) -> Any:
        with self._turn:
            if self._closed:
                raise EvaluationFailed("it was stopped")
            self._child = self._child or self._start()
            try:
                return self._child.call(command, arguments, timeout=RUN_SECONDS)
            except RequestError as error:
                if GUARD_NAME in error.message:
                    raise EvaluationFailed(_ENDLESS) from error
                raise EvaluationFailed(_tidy(error.message), error.kind == "run") from error
            except ChildDied as death:
                self._discard_child()
                reason = f"one run took over {RUN_SECONDS} s" if death.timed_out else f"it crashed ({death})"
                raise EvaluationFailed(reason) from death

    def _start(self) -> Child:
        return Child(sys.executable, "core.verify.ort_worker", lambda text: self._emit(LogLine(Severity.VERBOSE, text)))

    def _discard_child(self) -> None:
        if self._child:
            self._child.close()
            self._child = None


def _tidy(message: str) -> str:
    if "bad_alloc" in message or "Failed to allocate" in message:
        return "it needs more memory than this machine has free"
    noise = (
        r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed: ?|Non-zero status code returned while running"
        r"|Status Message:|\S+\.(cc|h):\d+ .*?\)( const)? (\[with .*?\] )?|Fatal error: "
    )
    return " ".join(re.sub(noise, "", message).split()).rstrip(".")[:400]
