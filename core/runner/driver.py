"""The CUDA driver through ctypes: facts about the GPU, which must work without PyCUDA, and CUDA graphs."""

import ctypes
import functools
from typing import Any, Callable, Dict, Optional

_INTEGRATED, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 18, 75, 76  # CUdevice_attribute
_CAPTURE_THREAD_LOCAL = 1


class DriverError(Exception):
    pass


@functools.lru_cache(maxsize=None)
def _library() -> Optional[ctypes.CDLL]:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def driver_installed() -> bool:
    return _library() is not None


def _call(function: str, *arguments: Any) -> None:
    status = getattr(_library(), function)(*arguments)
    if status:
        raise DriverError("{} failed with CUDA error {}".format(function, status))


def _fetch(kind: Any, function: str, *arguments: Any) -> Any:
    value = kind()
    _call(function, ctypes.byref(value), *arguments)
    return value.value


def cuda_version() -> int:
    """The newest CUDA that the driver supports, as 12060 for 12.6; 0 with no driver."""
    try:
        return int(_fetch(ctypes.c_int, "cuDriverGetVersion")) if driver_installed() else 0
    except DriverError:
        return 0


def describe_gpu() -> Dict[str, Any]:
    """Facts about the first visible GPU. Raises DriverError if there is none."""
    if not driver_installed():
        raise DriverError("no NVIDIA driver is installed")
    _call("cuInit", 0)
    device = _fetch(ctypes.c_int, "cuDeviceGet", 0)
    name = ctypes.create_string_buffer(256)
    _call("cuDeviceGetName", name, len(name), device)
    integrated, major, minor = (
        _fetch(ctypes.c_int, "cuDeviceGetAttribute", attribute, device)
        for attribute in (_INTEGRATED, _CAPABILITY_MAJOR, _CAPABILITY_MINOR)
    )
    return {
        "name": name.value.decode(errors="replace"),
        "compute_capability": "{}.{}".format(major, minor),
        "memory_bytes": _fetch(ctypes.c_size_t, "cuDeviceTotalMem_v2", device),
        "shares_memory": bool(integrated),
    }


def free_gpu_memory() -> int:
    device = _fetch(ctypes.c_int, "cuDeviceGet", 0)
    _call("cuCtxSetCurrent", ctypes.c_void_p(_fetch(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", device)))
    return int(_fetch(ctypes.c_size_t, "cuMemGetInfo_v2", ctypes.byref(ctypes.c_size_t())))


class CudaGraph:
    """Records what `enqueue` puts on a stream, to replay it with one launch. Raises DriverError if it cannot."""

    def __init__(self, stream_handle: int, enqueue: Callable[[], bool]) -> None:
        self._stream = ctypes.c_void_p(stream_handle)
        self._executable = ctypes.c_void_p()
        graph = ctypes.c_void_p()
        _call("cuStreamBeginCapture_v2", self._stream, _CAPTURE_THREAD_LOCAL)
        try:
            enqueued = enqueue()
        finally:
            _call("cuStreamEndCapture", self._stream, ctypes.byref(graph))
        try:
            if not enqueued:
                raise DriverError("the engine refused to be captured")
            if hasattr(_library(), "cuGraphInstantiateWithFlags"):  # CUDA 11.4
                _call("cuGraphInstantiateWithFlags", ctypes.byref(self._executable), graph, ctypes.c_ulonglong(0))
            else:
                _call("cuGraphInstantiate", ctypes.byref(self._executable), graph, None, None, ctypes.c_size_t(0))
        finally:
            _call("cuGraphDestroy", graph)

    def launch(self) -> None:
        _call("cuGraphLaunch", self._executable, self._stream)

    def destroy(self) -> None:
        _call("cuGraphExecDestroy", self._executable)
