"""How many bytes a stored tensor must have."""

import functools
import math
import re

import onnx

from core.model.interface import dtype_name

LARGE_BYTES = 1 << 16  # from here on, a tensor is kept out of its graph


@functools.cache
def element_bytes(element_type: int) -> float:
    """A fraction for the types that are packed, and 0 for those of no fixed size."""
    name = dtype_name(element_type)
    bits = re.search(r"\d+", name)
    return int(bits[0]) / 8 if bits else float(name == "bool")


def stored_bytes(tensor: onnx.TensorProto) -> int:
    return -(-math.prod(tensor.dims) * round(8 * element_bytes(tensor.data_type)) // 8)
