"""Feeds samples to TensorRT's own INT8 calibrator, which a DLA needs since it takes no Q/DQ nodes."""

import os
from typing import IO, Any, Dict, List, Optional, Sequence

import numpy as np

from .library import Library, dtype_name
from .protocol import Message
from .session import pycuda


def make_calibrator(library: Library, network: Any, ranges: Dict[str, Message], batches: IO[bytes]) -> Any:
    """`batches` holds .npy arrays one after another: each batch's inputs, in the order of their names."""
    cuda, size = pycuda(), os.fstat(batches.fileno()).st_size
    dtypes = {tensor.name: dtype_name(tensor.dtype) for tensor in map(network.get_input, range(network.num_inputs))}
    on_device: Dict[str, Any] = {}

    class Calibrator(library.trt.IInt8EntropyCalibrator2):  # type: ignore[name-defined,misc]
        def get_batch_size(self) -> int:
            return 1  # the batch is part of the shapes

        def get_batch(self, wanted: List[str]) -> Optional[List[int]]:
            if batches.tell() >= size:
                return None
            for name in sorted(ranges):
                values = fitted(np.load(batches), ranges[name]["shapes"][1])
                if name in dtypes:
                    on_device[name] = cuda.to_device(np.ascontiguousarray(values, dtypes[name]))
            return [int(on_device[name]) for name in wanted]

        def read_calibration_cache(self) -> None:
            return None

        def write_calibration_cache(self, cache: Any) -> None:
            pass

    return Calibrator()


def fitted(values: Any, shape: Sequence[int]) -> Any:
    """Cut or repeated along each axis, since TensorRT reads every batch at the profile's optimal shape."""
    for axis, size in enumerate(shape):
        if values.shape[axis] != size:
            values = values.take(range(size), axis, mode="wrap")
    return values
