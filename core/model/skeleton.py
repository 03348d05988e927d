"""Tells a model's trained weights from the rest of it."""

import collections
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from core.model.external import is_external
from core.model.inference import copy_of
from core.model.splice import names_read
from core.model.walk import all_tensors, constants_of

_TRAINED = ("Conv", "ConvTranspose", "Gemm")


def layer_weights(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    """The float constants that serve only as kernels and biases."""
    roles = collections.defaultdict(set)
    for node in graph.node:
        for slot, name in enumerate(names_read(node)):
            roles[name].add(node.op_type in _TRAINED and slot > 0)
    kinds = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
    constants = constants_of(graph, nested=False)
    return {name: tensor for name, tensor in constants.items() if roles[name] == {True} and tensor.data_type in kinds}


def skeleton_hash(model: onnx.ModelProto, values: Callable[[onnx.TensorProto], np.ndarray] | None) -> str:
    """Leaves out notes and the values of `layer_weights`; without `values`, those of every large tensor too."""
    copy, digest = copy_of(model), hashlib.sha256()
    for tensor in layer_weights(copy.graph).values():
        _hollow(tensor)
    for tensor in filter(is_external, all_tensors(copy)):
        digest.update(values(tensor).tobytes() if values else b"")
        _hollow(tensor)
    annotated: list[Any] = [copy, copy.graph, *copy.graph.node]
    for part in annotated:
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    digest.update(copy.SerializeToString(deterministic=True))
    return digest.hexdigest()


def _hollow(tensor: onnx.TensorProto) -> None:
    tensor.CopyFrom(onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=list(tensor.dims)))
