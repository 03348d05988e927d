"""Pinned host memory paired with device memory, for one tensor."""

from typing import Any, Tuple

import numpy as np

from .bindings import Dims, Port

# Outputs are filled with this before a run, so that one the engine never writes can be told from a wrong one.
UNWRITTEN_BYTE = 0xA5

_CARRIERS = {"bfloat16": "uint16", "fp8": "uint8"}  # numpy lacks these; only their size matters here


def numpy_dtype(port: Port) -> Any:
    return np.dtype(_CARRIERS.get(port.dtype, port.dtype))


class Buffer:
    def __init__(self, cuda: Any, port: Port, shape: Dims) -> None:
        self._cuda = cuda
        self.port = port
        self.shape = shape
        self._capacity = 0
        self._pinned: Any = None
        self._device: Any = None
        self.reserve(self.nbytes)

    @property
    def nbytes(self) -> int:
        return int(np.prod(self.shape, dtype=np.int64)) * int(numpy_dtype(self.port).itemsize)

    @property
    def address(self) -> int:
        return int(self._pinned.ctypes.data if self.port.on_host else self._device)

    @property
    def array(self) -> Any:
        return self._pinned[: self.nbytes].view(numpy_dtype(self.port)).reshape(self.shape)

    def reserve(self, size: int) -> None:
        size = max(size, 16)  # an empty tensor still needs an address
        if size > self._capacity:
            self._pinned = self._cuda.pagelocked_empty(size, np.uint8)
            self._device = self._cuda.mem_alloc(size)
            self._capacity = size

    def mark_unwritten(self, stream: Any) -> None:
        self._pinned.fill(UNWRITTEN_BYTE)
        self._cuda.memcpy_htod_async(self._device, self._pinned, stream)

    def is_unwritten(self) -> bool:
        return self.nbytes >= 4 and bool((self._pinned[: self.nbytes] == UNWRITTEN_BYTE).all())

    def upload(self, stream: Any) -> None:
        if self.nbytes and not self.port.on_host:
            self._cuda.memcpy_htod_async(self._device, self._pinned[: self.nbytes], stream)

    def download(self, stream: Any) -> None:
        if self.nbytes and not self.port.on_host:
            self._cuda.memcpy_dtoh_async(self._pinned[: self.nbytes], self._device, stream)


def growing_output(trt: Any, cuda: Any, port: Port) -> Tuple[Buffer, Any]:
    """A buffer for an output whose size depends on the data, and the allocator through which TensorRT sizes it."""
    buffer = Buffer(cuda, port, (0,))

    class Allocator(trt.IOutputAllocator):  # type: ignore[misc]
        def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
            buffer.reserve(size)
            return buffer.address

        def reallocate_output_async(self, name: str, memory: int, size: int, alignment: int, stream: int) -> int:
            return self.reallocate_output(name, memory, size, alignment)

        def notify_shape(self, name: str, shape: Any) -> None:
            buffer.shape = tuple(shape)

    return buffer, Allocator()
