"""Loads an engine and runs it."""

import functools
import importlib
from typing import Any, Dict, List, Optional, Tuple

from .bindings import Port, bindings_for
from .buffers import Buffer, growing_output
from .library import Library
from .protocol import Message, RequestError


@functools.lru_cache(maxsize=None)
def pycuda() -> Any:
    cuda = importlib.import_module("pycuda.driver")
    cuda.init()
    cuda.Device(0).retain_primary_context().push()  # the context that TensorRT uses too
    return cuda


class Session:
    def __init__(self, library: Library, path: str, offset: int, dla_core: Optional[int]) -> None:
        self.library = library
        self.cuda = pycuda()
        self._runtime = library.trt.Runtime(library.logger)
        if dla_core is not None:
            self._runtime.DLA_core = dla_core
        with open(path, "rb") as file:
            file.seek(offset)
            self.engine = self._runtime.deserialize_cuda_engine(file.read())
        if self.engine is None:
            raise library.failure("load", "TensorRT gave no reason")
        self.stream = self.cuda.Stream()
        self.inputs: List[Buffer] = []
        self.outputs: List[Buffer] = []
        self.renew_context()

    @property
    def has_data_dependent_outputs(self) -> bool:
        return bool(self._growing)

    def renew_context(self) -> None:
        """The only way to detach a profiler or recover from a failed graph capture. Inputs must be set again."""
        self.context: Any = None
        self._bindings: Any = None  # release the old context's memory first
        self._growing: Dict[str, Tuple[Buffer, Any]] = {}
        self.context = self.engine.create_execution_context()
        if self.context is None:
            raise self.library.failure("load", "TensorRT could not create an execution context")
        self._bindings = bindings_for(self.library, self.engine, self.context)

    def describe(self) -> Message:
        ports = self._bindings.ports
        return {
            "inputs": [dict(_describe(port), **self._range_of(port)) for port in ports if port.is_input],
            "outputs": [_describe(port) for port in ports if not port.is_input],
        }

    def set_inputs(self, values: Dict[str, Any]) -> None:
        """Sizes every buffer for these inputs, converting them to the engine's types."""
        self.inputs, self.outputs = [], []
        for port in self._bindings.ports:
            if port.is_input:
                self._add_input(port, values[port.name])
        for port in self._bindings.ports:
            if not port.is_input:
                self._add_output(port)

    def run(self, inputs: Dict[str, Any]) -> Message:
        self.set_inputs(inputs)
        for buffer in self.outputs:
            buffer.mark_unwritten(self.stream)
        self.stream.synchronize()
        self.upload()
        self.enqueue()
        self.download()
        for buffer in self.outputs:
            values = self._bindings.computed_values(buffer.port)
            if values is not None:
                buffer.array.flat = values
        return {
            "outputs": {buffer.port.name: buffer.array for buffer in self.outputs},
            "unwritten": [buffer.port.name for buffer in self.outputs if buffer.is_unwritten()],
        }

    def upload(self) -> None:
        for buffer in self.inputs:
            buffer.upload(self.stream)

    def try_enqueue(self) -> bool:
        return bool(self._bindings.enqueue(self.stream.handle))

    def enqueue(self) -> None:
        if not self.try_enqueue():
            raise self.library.failure("run", "TensorRT refused to run the engine")

    def download(self) -> None:
        """Copies every output back and waits for it."""
        if self.has_data_dependent_outputs:
            self.stream.synchronize()
        for buffer in self.outputs:
            buffer.download(self.stream)
        self.stream.synchronize()

    def _add_input(self, port: Port, value: Any) -> None:
        buffer = Buffer(self.cuda, port, value.shape)
        buffer.array[...] = value
        self._bindings.set_address(port, buffer.address)
        if not self._bindings.set_input(port, value):
            raise self.library.failure("run", "the engine does not take {} as {}".format(port.name, value.shape))
        self.inputs.append(buffer)

    def _add_output(self, port: Port) -> None:
        if port.name in self._growing:  # after a run, the context reports that run's size as if it were fixed
            self.outputs.append(self._growing[port.name][0])
            return
        try:
            shape = self._bindings.output_shape(port)
        except ValueError as error:  # a negative rank, which is how TensorRT signals inconsistent shapes
            raise self.library.failure("run", "the engine cannot size " + port.name) from error
        if -1 not in shape:
            buffer = Buffer(self.cuda, port, shape)
            self._bindings.set_address(port, buffer.address)
        elif self.library.named_tensors:
            buffer, allocator = self._growing[port.name] = growing_output(self.library.trt, self.cuda, port)
            self.context.set_output_allocator(port.name, allocator)
        else:
            raise RequestError("load", "the size of {} depends on the data, which needs TensorRT 8.5".format(port.name))
        self.outputs.append(buffer)

    def _range_of(self, port: Port) -> Message:
        shapes = self._bindings.profile_shapes(port) if -1 in port.dims else [port.dims] * 3
        values = self._bindings.profile_values(port) if port.sets_shapes else []
        return {"shapes": [list(shape) for shape in shapes], "values": [list(value) for value in values]}


def _describe(port: Port) -> Message:
    return {"name": port.name, "dtype": port.dtype, "dims": port.dims}
