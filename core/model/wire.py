"""Parses a model around its large weights, which protobuf would copy once to parse and again for each look at them."""

from collections.abc import Iterator

import onnx

from core.model.external import is_external
from core.model.sizes import LARGE_BYTES, stored_bytes
from core.model.sniff import varint

_WORTH_IT_FROM = 1 << 22  # bytes in the file
_GRAPH, _INITIALIZER, _RAW_DATA = (number << 3 | 2 for number in (7, 5, 9))
_FIXED_WIDTHS = {1: 8, 5: 4}


def parse_model(data: bytes) -> tuple[onnx.ModelProto, dict[int, memoryview]]:
    """Also the bytes that were left out of it, by the index of their initializer. Raises DecodeError."""
    if len(data) >= _WORTH_IT_FROM:
        try:
            return _parse_apart(memoryview(data))
        except ValueError:
            pass  # protobuf is the judge of anything odd
    return onnx.ModelProto.FromString(data), {}


def _parse_apart(data: memoryview) -> tuple[onnx.ModelProto, dict[int, memoryview]]:
    model, apart = onnx.ModelProto(), {}
    rest, graphs = _split(data, _GRAPH)
    model.MergeFromString(rest)
    for graph in graphs:
        rest, tensors = _split(graph, _INITIALIZER)
        model.graph.MergeFromString(rest)
        for stored in tensors:
            tensor = model.graph.initializer.add()
            rest, values = _split(stored, _RAW_DATA) if len(stored) >= LARGE_BYTES else (bytes(stored), [])
            tensor.MergeFromString(rest)
            for value in values[-1:]:
                if (
                    len(tensor.dims) <= 8
                    and LARGE_BYTES <= len(value) == stored_bytes(tensor)
                    and not is_external(tensor)
                ):
                    apart[len(model.graph.initializer) - 1] = value
                else:
                    tensor.raw_data = bytes(value)
    return model, apart


def _split(message: memoryview, wanted: int) -> tuple[bytes, list[memoryview]]:
    """The message without one of its fields, and that field's values."""
    rest, values, kept_from = [], [], 0
    for tag, start, value_start, end in _fields(message):
        if tag == wanted:
            rest.append(message[kept_from:start])
            values.append(message[value_start:end])
            kept_from = end
    return b"".join([*rest, message[kept_from:]]), values


def _fields(message: memoryview) -> Iterator[tuple[int, int, int, int]]:
    end = 0
    while (start := end) < len(message):
        tag, position = varint(message, start)
        if tag & 7 in _FIXED_WIDTHS:
            end = position + _FIXED_WIDTHS[tag & 7]
        else:
            value, position = varint(message, position)
            end = position + (value if tag & 7 else 0)
        if end > len(message) or tag < 8 or tag & 7 not in (0, 1, 2, 5):
            raise ValueError
        yield tag, start, position, end
