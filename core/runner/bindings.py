"""One interface over TensorRT's two ways to address an engine's inputs and outputs."""

from typing import Any, Dict, List, NamedTuple, Optional, Tuple, Union

from .library import Library, dtype_name

Dims = Tuple[int, ...]


class Port(NamedTuple):
    """An input or output of an engine."""

    name: str
    is_input: bool
    dtype: str
    dims: Dims
    on_host: bool  # TensorRT reads or writes it in host memory
    sets_shapes: bool  # an input whose values decide shapes


class NamedTensors:
    """TensorRT 8.5 and later."""

    def __init__(self, trt: Any, engine: Any, context: Any) -> None:
        self._engine, self._context = engine, context
        self.ports: List[Port] = []
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            is_input = engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
            sets_shapes = is_input and engine.is_shape_inference_io(name)
            on_host = sets_shapes or engine.get_tensor_location(name) == trt.TensorLocation.HOST
            dtype, dims = dtype_name(engine.get_tensor_dtype(name)), tuple(engine.get_tensor_shape(name))
            self.ports.append(Port(name, is_input, dtype, dims, on_host, sets_shapes))

    def profile_shapes(self, port: Port) -> List[Any]:
        return list(self._engine.get_tensor_profile_shape(port.name, 0))

    def profile_values(self, port: Port) -> List[Any]:
        if hasattr(self._engine, "get_tensor_profile_values"):
            return list(self._engine.get_tensor_profile_values(0, port.name))
        return list(self._engine.get_profile_shape_input(0, port.name))

    def set_input(self, port: Port, value: Any) -> bool:
        return -1 not in port.dims or bool(self._context.set_input_shape(port.name, tuple(value.shape)))

    def set_address(self, port: Port, address: int) -> None:
        self._context.set_tensor_address(port.name, address)

    def output_shape(self, port: Port) -> Dims:
        return tuple(self._context.get_tensor_shape(port.name))

    def computed_values(self, port: Port) -> Optional[List[int]]:
        return None

    def enqueue(self, stream_handle: int) -> bool:
        return bool(self._context.execute_async_v3(stream_handle))


class IndexedBindings:
    """TensorRT 8.2, and still offered up to 8.6."""

    def __init__(self, trt: Any, engine: Any, context: Any) -> None:
        self._engine, self._context = engine, context
        self._addresses = [0] * engine.num_bindings
        self._index: Dict[str, int] = {}
        self.ports: List[Port] = []
        for index in range(engine.num_bindings // engine.num_optimization_profiles):
            name, is_input = engine.get_binding_name(index), engine.binding_is_input(index)
            dtype, dims = dtype_name(engine.get_binding_dtype(index)), tuple(engine.get_binding_shape(index))
            self._index[name] = index
            self.ports.append(Port(name, is_input, dtype, dims, False, is_input and engine.is_shape_binding(index)))

    def profile_shapes(self, port: Port) -> List[Any]:
        return list(self._engine.get_profile_shape(0, self._index[port.name]))

    def profile_values(self, port: Port) -> List[Any]:
        return list(self._engine.get_profile_shape_input(0, self._index[port.name]))

    def set_input(self, port: Port, value: Any) -> bool:
        index = self._index[port.name]
        if port.sets_shapes:
            return bool(self._context.set_shape_input(index, value.ravel().tolist()))
        return -1 not in port.dims or bool(self._context.set_binding_shape(index, tuple(value.shape)))

    def set_address(self, port: Port, address: int) -> None:
        self._addresses[self._index[port.name]] = address

    def output_shape(self, port: Port) -> Dims:
        return tuple(self._context.get_binding_shape(self._index[port.name]))

    def computed_values(self, port: Port) -> Optional[List[int]]:
        """An output that follows from shapes alone is never written to its buffer."""
        index = self._index[port.name]
        if self._engine.is_shape_binding(index) and not self._engine.is_execution_binding(index):
            return list(self._context.get_shape(index))
        return None

    def enqueue(self, stream_handle: int) -> bool:
        return bool(self._context.execute_async_v2(self._addresses, stream_handle))


Bindings = Union[NamedTensors, IndexedBindings]


def bindings_for(library: Library, engine: Any, context: Any) -> Bindings:
    return (NamedTensors if library.named_tensors else IndexedBindings)(library.trt, engine, context)
