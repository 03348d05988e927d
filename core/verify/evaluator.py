"""Runs models in ONNX Runtime, in a child process."""

import contextlib
import re
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from core.child import Child, ChildDied
from core.events import Emit, LogLine, Severity
from core.model.inference import copy_of
from core.model.workbench import Workbench
from core.runner.protocol import RequestError
from core.verify.inputs import Tensors

RUN_SECONDS = 300
# Later IR versions add only types and annotations, but ONNX Runtime refuses any version newer than itself.
_SAFE_IR_VERSION = 10


class EvaluationFailed(Exception):
    """`at_these_inputs` tells a model that might run on other inputs from one that ONNX Runtime cannot run at all."""

    def __init__(self, reason: str, at_these_inputs: bool = False) -> None:
        super().__init__(reason)
        self.at_these_inputs = at_these_inputs
        self.is_unsupported = "Could not find an implementation" in reason


class Evaluator:
    """Any thread may use it."""

    def __init__(self, workbench: Workbench, emit: Emit) -> None:
        self._workbench = workbench
        self._emit = emit
        self._turn = threading.Lock()
        self._closed = False
        self._child: Child | None = self._start()

    def open(self, model: onnx.ModelProto, interpreted: bool = False) -> Path:
        """A handle for `run`. Raises EvaluationFailed, as `run` does."""
        copy = copy_of(model)
        copy.ir_version = min(model.ir_version, _SAFE_IR_VERSION)
        path = self._workbench.write(copy)
        self._call("interpret" if interpreted else "open", model=str(path))
        return path

    def run(self, handle: Path, inputs: Tensors) -> Tensors:
        outputs: Tensors = self._call("run", model=str(handle), inputs=inputs)
        return outputs

    def release(self, handle: Path) -> None:
        """Frees the model's memory. The handle still works: the model is loaded again when needed."""
        with contextlib.suppress(EvaluationFailed):
            self._call("forget", model=str(handle))

    @contextlib.contextmanager
    def opened(self, model: onnx.ModelProto) -> Iterator[Path]:
        handle = self.open(model)
        yield handle
        self.release(handle)
        handle.unlink()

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
    noise = (
        r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed: ?|Non-zero status code returned while running"
        r"|Status Message:|\S+\.(cc|h):\d+ .*?\)( const)? (\[with .*?\] )?|Fatal error: "
    )
    return " ".join(re.sub(noise, "", message).split()).rstrip(".")[:400]
