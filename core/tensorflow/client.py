"""A TensorFlow model: its ONNX form, and its own answers."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

from core.child import Child, ChildDied
from core.errors import Refused
from core.events import Emit, LogLine, Severity
from core.model.load import ModelFile, load_model
from core.record import file_sha256
from core.runner.protocol import RequestError
from core.tensorflow.environment import python_with_tensorflow
from core.tensorflow.sources import files_of
from core.verify.evaluator import RUN_SECONDS, EvaluationFailed
from core.verify.inputs import Tensors


class TensorFlowModel:
    def __init__(self, path: Path, emit: Emit) -> None:
        self._path = path
        self._python = python_with_tensorflow(path)
        self._emit = emit
        self._child: Child | None = None

    def to_onnx(self, scratch: Path) -> ModelFile:
        """It keeps the path and hash of the TensorFlow files, which are what the user has."""
        name = self._path.name
        try:
            self._call("convert", None, destination=str(scratch))
        except RequestError as error:
            if error.kind == "unsafe":
                raise Refused(
                    f"{name} carries code or file operations ({error.message}), which Enginesmith never runs.",
                    "If you trust it, convert it with tf2onnx yourself and use the .onnx file.",
                ) from error
            reason = " ".join(error.message.split())[:400].rstrip(".")
            raise Refused(
                f"{name} could not be converted to ONNX: {reason}.", "Export it again, as a SavedModel or to ONNX."
            ) from error
        except ChildDied as death:
            raise Refused(
                f"TensorFlow crashed ({death}) while reading {name}.", "Export it to ONNX on a PC.", death.last_output
            ) from death
        files = files_of(self._path)
        digest = (
            hashlib.sha256("".join(map(file_sha256, files)).encode()).hexdigest()
            if files[1:]
            else file_sha256(files[0])
        )
        return dataclasses.replace(
            load_model(scratch), path=self._path, sha256=digest, weight_files=tuple(set(files) - {self._path})
        )

    def run(self, inputs: Tensors) -> Tensors:
        try:
            return self._call("run", RUN_SECONDS, inputs=inputs)
        except RequestError as error:
            raise EvaluationFailed(error.message[:300], error.kind == "run") from error
        except ChildDied as death:
            raise EvaluationFailed(f"TensorFlow crashed ({death})") from death

    def close(self) -> None:
        """Frees TensorFlow's memory. It starts again when needed."""
        if child := self._child:
            self._child = None
            child.close()

    def _call(self, command: str, timeout: float | None, **arguments: Any) -> Any:
        child = self._child
        if child is None:
            child = self._child = Child(
                self._python, "core.tensorflow.worker", lambda text: self._emit(LogLine(Severity.VERBOSE, text))
            )
            child.call("load", {"path": str(self._path.absolute())})
        return child.call(command, arguments, timeout=timeout)
