"""A temporary folder in which every version of a model shares one copy of the large weights.

Graphs then stay small enough to copy, infer shapes on and save many times, and a model past 2 GiB needs no special
case. The job also stops depending on the user's files once they are read.
"""

import hashlib
import itertools
from pathlib import Path

import numpy as np
import onnx

from core.model.external import extent_of, is_external
from core.model.inference import copy_of
from core.model.load import ModelFile
from core.model.sizes import LARGE_BYTES
from core.model.walk import all_tensors

_WEIGHTS = "weights.bin"
_ALIGNMENT = 64
_INLINE_UP_TO = 2_000_000_000
# Old parsers misread other types from an external file.
_SHELVED_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8)


class Workbench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._numbers = itertools.count(1)
        self._inline_bytes = 0

    def adopt(self, source: ModelFile) -> tuple[onnx.ModelProto, str | None]:
        """The model with its weights here, and a hash of those that came from other files. Uses up `source`."""
        digest, has_external = hashlib.sha256(), False
        for index, tensor in enumerate(all_tensors(source.proto)):
            if index in source.apart:
                self._place(tensor, source.apart.pop(index))
            elif is_external(tensor):
                data = extent_of(tensor, source.path.parent).read()
                digest.update(data)
                has_external = True
                self._place(tensor, data)
            elif len(data := tensor.raw_data) >= LARGE_BYTES:
                self._place(tensor, data)
        # Protobuf keeps the memory of cleared fields until the whole message goes.
        light = onnx.ModelProto.FromString(source.proto.SerializeToString())
        return light, digest.hexdigest() if has_external else None

    def tensor(self, name: str, values: np.ndarray) -> onnx.TensorProto:
        tensor = onnx.numpy_helper.from_array(values, name)
        if values.nbytes >= LARGE_BYTES:
            self._place(tensor, tensor.raw_data)
        return tensor

    def values(self, tensor: onnx.TensorProto) -> np.ndarray:
        if not is_external(tensor):
            return onnx.numpy_helper.to_array(tensor)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        return np.frombuffer(extent_of(tensor, self.folder).read(), dtype).reshape(tuple(tensor.dims))

    def new_path(self, suffix: str) -> Path:
        return self.folder / f"{next(self._numbers)}{suffix}"

    def write(self, model: onnx.ModelProto) -> Path:
        path = self.new_path(".onnx")
        path.write_bytes(model.SerializeToString())
        return path

    def standalone(self, model: onnx.ModelProto, path: Path) -> dict[Path, Path | bytes]:
        """The files to save for a model: one, or past protobuf's limit two."""
        copy = copy_of(model)
        shelved = [(tensor, extent_of(tensor, self.folder)) for tensor in all_tensors(copy) if is_external(tensor)]
        if copy.ByteSize() + sum(extent.length or 0 for _, extent in shelved) < _INLINE_UP_TO:
            for tensor, extent in shelved:
                _store_inline(tensor, extent.read())
            return {path: copy.SerializeToString()}
        weights, scratch = path.with_name(path.name + ".data"), self.new_path(".data")
        for tensor, extent in shelved:
            _store_in(scratch, weights.name, tensor, extent.read())
        return {weights: scratch, path: copy.SerializeToString()}

    def _place(self, tensor: onnx.TensorProto, data: bytes | memoryview) -> None:
        has_room = self._inline_bytes + len(data) < _INLINE_UP_TO // 4
        if len(data) < LARGE_BYTES or (tensor.data_type not in _SHELVED_TYPES and has_room):
            self._inline_bytes += len(data)
            _store_inline(tensor, data)
        else:
            _store_in(self.folder / _WEIGHTS, _WEIGHTS, tensor, data)


def _store_inline(tensor: onnx.TensorProto, data: bytes | memoryview) -> None:
    del tensor.external_data[:]
    tensor.ClearField("data_location")
    tensor.raw_data = bytes(data)


def _store_in(path: Path, location: str, tensor: onnx.TensorProto, data: bytes | memoryview) -> None:
    with path.open("ab") as file:
        file.write(bytes(-file.tell() % _ALIGNMENT))
        offset = file.tell()
        file.write(data)
    del tensor.external_data[:]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", len(data))):
        tensor.external_data.add(key=key, value=str(value))
