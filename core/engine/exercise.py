"""Verifies and times an engine file in the runner."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

import msgspec

from core.board.energy import measure_energy
from core.child import ChildDied
from core.engine.advice import advise
from core.engine.client import RunnerClient
from core.engine.failures import ran_out_of_memory, reason_of
from core.engine.header import plan_offset, read_header
from core.engine.timings import Timings
from core.errors import MissingRequirement, Refused
from core.events import Emit, Progress
from core.runner.protocol import Message, RequestError
from core.verify.cases import Cases
from core.verify.inputs import Tensors, channel_axis
from core.verify.judge import judge
from core.verify.standard import Standard
from core.verify.verdict import Status, Verdict, not_run

_RUN_SECONDS = 600  # TensorRT-RTX compiles its kernels on first use
_TIMED_SECONDS = 0.5


class Engine:
    """An engine file, loaded in the runner on first use."""

    def __init__(self, runner: RunnerClient, path: Path, dla_core: int | None = None) -> None:
        self._runner = runner
        self._dla_core = dla_core
        self._ports: Message | None = None
        self.path = path

    def load(self) -> Message:
        """Its inputs and outputs. Raises a Failure if it does not load here."""
        toolchain = self._runner.toolchain
        if toolchain.cannot_run:
            raise MissingRequirement(toolchain.cannot_run)
        if self._ports is None:
            try:
                self._ports = self._runner.call(
                    "load", _RUN_SECONDS, engine=self.path, offset=plan_offset(self.path), dla_core=self._dla_core
                )
            except (RequestError, ChildDied) as error:
                raise Refused(
                    f"{toolchain.name} cannot load the engine: {reason_of(error)}.",
                    f"An engine loads only on the TensorRT and kind of GPU that built it; this one is from "
                    f"{read_header(self.path)}.",
                ) from error
        return self._ports

    def verify(self, cases: Cases, standard: Standard, emit: Emit) -> Verdict:
        done = 0

        def answer(inputs: Tensors) -> tuple[Tensors, Collection[str]]:
            nonlocal done
            emit(Progress(done / len(cases), f"test input {done + 1} of {len(cases)}"))
            done += 1
            result = self._runner.call("run", _RUN_SECONDS, inputs=inputs)
            return result["outputs"], result["unwritten"]

        self.load()
        try:
            return judge(cases, answer, standard)
        except (RequestError, ChildDied) as error:
            self._forget()
            if ran_out_of_memory(error) or (isinstance(error, RequestError) and error.kind == "load"):
                return not_run(f"The engine could not be run: {reason_of(error)}.")
            return Verdict(Status.WRONG, f"The engine fails on inputs that the model takes: {reason_of(error)}.")

    def measure(self, inputs: Tensors, use_graph: bool = True) -> Timings:
        self.load()
        try:
            result = self._runner.call(
                "measure", _RUN_SECONDS, inputs=inputs, seconds=_TIMED_SECONDS, use_graph=use_graph
            )
        except (RequestError, ChildDied) as error:
            self._forget()
            if use_graph:  # some engines do not survive an attempt to capture them
                return self.measure(inputs, use_graph=False)
            raise Refused(f"The engine could not be timed: {reason_of(error)}.") from error
        timings = msgspec.convert(result | {"engine_bytes": self.path.stat().st_size}, Timings)
        has_pictures = any(value.dtype.kind == "f" and channel_axis(value.shape) for value in inputs.values())
        energy = measure_energy(self._runner, inputs, timings.cuda_graph)
        return dataclasses.replace(timings, energy=energy, advice=tuple(advise(timings, has_pictures)))

    def _forget(self) -> None:
        self._runner.reset()
        self._ports = None
