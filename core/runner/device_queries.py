"""Remembers the GPU's attributes for the length of a build.

The builder asks for them thousands of times, and some drivers fetch the clock rates from the GPU on every call, for
milliseconds and under a lock that all processes share. TensorRT's CUDA runtime reaches the driver through a table of
function pointers in its own data, so one entry of that table is pointed at a cache. Where the driver answers quickly,
or the entry is not found, nothing is touched.
"""

import contextlib
import ctypes
import functools
import re
import time
from typing import Any, ContextManager, Dict, Iterator, List, Tuple

import numpy as np

_CLOCK_RATE = 13  # CUdevice_attribute
_SLOW_SECONDS = 1e-4
_LIBRARIES = re.compile(rb"/lib(nvinfer|tensorrt_rtx|cudart)\.so")
_LOAD, _READ_ONLY_AFTER_LOADING, _WRITABLE = 1, 0x6474E552, 2  # ELF segment types, and a flag
_Query = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int), ctypes.c_int, ctypes.c_int)


class _Segment(ctypes.Structure):
    _fields_ = [("type", ctypes.c_uint32), ("flags", ctypes.c_uint32)] + [
        (name, ctypes.c_uint64) for name in ("offset", "address", "physical", "file_size", "size", "alignment")
    ]


class _LoadedLibrary(ctypes.Structure):
    _fields_ = [
        ("base", ctypes.c_uint64),
        ("path", ctypes.c_char_p),
        ("segments", ctypes.POINTER(_Segment)),
        ("count", ctypes.c_uint16),
    ]


def remembered_attributes() -> ContextManager[None]:
    """Needs a GPU, and a builder to have been made."""
    query = ctypes.CDLL("libcuda.so.1").cuDeviceGetAttribute
    return answering_from_memory(_address(query), table_entries(_address(query)) if _is_slow(query) else [])


@contextlib.contextmanager
def answering_from_memory(function: int, entries: List[ctypes.c_uint64]) -> Iterator[None]:
    for entry in entries:
        entry.value = _address(_cache(function))
    try:
        yield
    finally:
        for entry in entries:
            entry.value = function


def table_entries(function: int, libraries: Any = _LIBRARIES) -> List[ctypes.c_uint64]:
    """The writable words of these loaded libraries that hold the function's address."""
    entries = []
    for start, end in _writable_memory(libraries):
        words = np.ctypeslib.as_array((ctypes.c_uint64 * ((end - start) // 8)).from_address(start))
        entries += [ctypes.c_uint64.from_address(start + 8 * int(i)) for i in np.flatnonzero(words == function)]
    return entries


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _is_slow(query: Any) -> bool:
    started = time.perf_counter()
    query(ctypes.byref(ctypes.c_int()), _CLOCK_RATE, 0)
    return time.perf_counter() - started > _SLOW_SECONDS


@functools.lru_cache(maxsize=None)  # which also keeps the callback alive
def _cache(driver_function: int) -> Any:
    ask = _Query(driver_function)
    known: Dict[Tuple[int, int], int] = {}

    def answer(result: Any, attribute: int, device: int) -> int:
        if (attribute, device) in known:
            result[0] = known[attribute, device]
            return 0
        status = ask(result, attribute, device)
        if status == 0:
            known[attribute, device] = result[0]
        return int(status)

    return _Query(answer)


def _writable_memory(libraries: Any) -> List[Tuple[int, int]]:
    spans = []

    def visit(pointer: Any, size: int, data: Any) -> int:
        library = pointer.contents
        segments = library.segments[: library.count] if libraries.search(library.path or b"") else []
        sealed = max((s.address + s.size for s in segments if s.type == _READ_ONLY_AFTER_LOADING), default=0)
        for segment in segments:
            start, end = max(segment.address, sealed), segment.address + segment.size
            if segment.type == _LOAD and segment.flags & _WRITABLE and start + 16 <= end:
                spans.append((library.base + start + -start % 8, library.base + end))
        return 0

    visitor = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(_LoadedLibrary), ctypes.c_size_t, ctypes.c_void_p)
    ctypes.CDLL(None).dl_iterate_phdr(visitor(visit), None)
    return spans
