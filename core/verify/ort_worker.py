"""The child process that holds ONNX Runtime, which can abort on a Jetson with cores switched off."""

import contextlib
import importlib
import os
import resource
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from core.runner.board import memory_info
from core.runner.protocol import RequestError, connect_to_parent, serve

_SHARE_OF_FREE_MEMORY = 0.9
_LEAST_ROOM = 1 << 30  # threads' stacks count in full, though little of them is used


class _Interpreter:
    """ONNX's reference implementation, with the methods of an ONNX Runtime session."""

    def __init__(self, path: str) -> None:
        import onnx.reference

        from core.model.interface import input_specs, output_specs

        model = onnx.load(path)
        self._evaluator = onnx.reference.ReferenceEvaluator(model)
        self._inputs, self._outputs = input_specs(model.graph), output_specs(model.graph)

    def get_inputs(self) -> list[SimpleNamespace]:
        return [SimpleNamespace(name=spec.name, type=spec.dtype) for spec in self._inputs]

    def get_outputs(self) -> Any:
        return self._outputs

    def run(self, names: None, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        return [np.asarray(value) for value in self._evaluator.run(names, feeds)]


def _dtype(name: str) -> str:
    name = name.removeprefix("tensor(").removesuffix(")")
    return "float32" if name == "float" else name


@contextlib.contextmanager
def _within_free_memory() -> Iterator[None]:
    """A model that wants more then fails at once, instead of bringing the machine to a halt."""
    before, memory = resource.getrlimit(resource.RLIMIT_DATA), memory_info()
    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    room = int(_SHARE_OF_FREE_MEMORY * (memory["MemAvailable"] + memory.get("SwapFree", 0)))
    cap = in_use + max(room, _LEAST_ROOM)
    resource.setrlimit(resource.RLIMIT_DATA, (cap if before[0] < 0 else min(cap, before[0]), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


class Worker:
    def __init__(self) -> None:
        self._sessions: dict[str, Any] = {}

    @_within_free_memory()
    def open(self, model: str) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # The optimiser changes the results of quantised models.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = min(len(os.sched_getaffinity(0)), 8)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = False  # an arena would hold on to memory that the builder needs
        options.log_severity_level = 4
        try:
            self._sessions[model] = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise RequestError("open", str(error)) from error

    def interpret(self, model: str) -> None:
        """Uses ONNX's own implementation instead, which is slow but has every standard operator."""
        try:
            self._sessions[model] = _Interpreter(model)
        except Exception as error:
            raise RequestError("open", str(error)) from error

    @_within_free_memory()
    def run(self, model: str, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        if model not in self._sessions:
            self.open(model)
        session = self._sessions[model]
        try:
            # A repair may have widened an input's type.
            feeds = {
                port.name: inputs[port.name].astype(_dtype(port.type), copy=False) for port in session.get_inputs()
            }
            values = session.run(None, feeds)
        except Exception as error:
            raise RequestError("open" if isinstance(session, _Interpreter) else "run", str(error)) from error
        outputs = dict(zip((port.name for port in session.get_outputs()), values, strict=True))
        for name, value in outputs.items():
            if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
                raise RequestError("open", f"the output {name} is not a tensor of numbers")
        return outputs

    def forget(self, model: str) -> None:
        if not isinstance(self._sessions.get(model), _Interpreter):
            self._sessions.pop(model, None)


if __name__ == "__main__":
    worker, parent = Worker(), connect_to_parent()
    with contextlib.suppress(ImportError):  # reported by the first request
        importlib.import_module("onnxruntime")  # now, while the parent is still reading the model
    serve(
        parent,
        {"open": worker.open, "interpret": worker.interpret, "run": worker.run, "forget": worker.forget},
    )
