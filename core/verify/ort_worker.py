"""The child process that holds ONNX Runtime, which can abort on a Jetson with cores switched off."""

import os
from typing import Any

import numpy as np

from core.runner.protocol import RequestError, connect_to_parent, serve


class Worker:
    def __init__(self) -> None:
        self._sessions: dict[str, Any] = {}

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

    def run(self, model: str, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        if model not in self._sessions:
            self.open(model)
        session = self._sessions[model]
        try:
            values = session.run(None, {port.name: inputs[port.name] for port in session.get_inputs()})
        except Exception as error:
            raise RequestError("run", str(error)) from error
        outputs = dict(zip((port.name for port in session.get_outputs()), values, strict=True))
        for name, value in outputs.items():
            if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
                raise RequestError("open", f"the output {name} is not a tensor of numbers")
        return outputs

    def forget(self, model: str) -> None:
        self._sessions.pop(model, None)


if __name__ == "__main__":
    worker = Worker()
    serve(connect_to_parent(), {"open": worker.open, "run": worker.run, "forget": worker.forget})
