"""What a model is made of, as far as that decides how it is best built."""

import collections
import functools
import math

import onnx

from core.engine.compiled_head import head_arithmetic
from core.model.skeleton import layer_weights
from core.model.walk import all_nodes, constants_of

_LINEAR = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_READ_AT_BUILD = ("Resize", "Upsample", "Clip", "Pad", "Dropout")  # their constants become settings, not weights
_MOST_ARITHMETIC, _MOST_UNFUSED = 0.03, 0.015  # shares of the nodes


class Makeup:
    """Nothing is computed until it is asked for, and most builds ask for little."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._graph = model.graph

    @property
    def is_plain(self) -> bool:
        """Whether it has next to no arithmetic on scalars or between its layers, which may need FP32."""
        linear = {node.output[0] for node in self._nodes if node.op_type in _LINEAR}
        count = sum(any(self._sizes.get(name) == 1 or name in linear for name in node.input) for node in self._readers)
        return bool(self._weights) and count <= len(self._nodes) * _MOST_ARITHMETIC

    @property
    def refits_for_free(self) -> bool:
        """In a refittable engine, each node that reads a constant other than a layer's weights is a pass of its own."""
        return self._are_few(len(self._readers))

    @property
    def head_to_compile(self) -> list[int]:
        """Where a model's last nodes are all that stands in the way of a free refit, their positions."""
        nodes = self._graph.node
        head = [at for at in head_arithmetic(self._graph) if self._sizes.keys() & nodes[at].input]
        return head if not self.refits_for_free and self._are_few(len(self._readers) - len(head)) else []

    @property
    def is_mostly_products(self) -> bool:
        """As a transformer is."""
        counts = collections.Counter(node.op_type for node in self._nodes)
        return counts["MatMul"] > counts["Conv"]

    def _are_few(self, unfused: int) -> bool:
        return bool(self._weights) and unfused <= len(self._nodes) * _MOST_UNFUSED

    @functools.cached_property
    def _nodes(self) -> list[onnx.NodeProto]:
        return list(all_nodes(self._graph.node))

    @functools.cached_property
    def _weights(self) -> dict[str, onnx.TensorProto]:
        return layer_weights(self._graph)

    @functools.cached_property
    def _sizes(self) -> dict[str, int]:
        """Of the float constants other than layers' weights."""
        return {
            name: math.prod(tensor.dims)
            for name, tensor in constants_of(self._graph).items()
            if tensor.data_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16) and name not in self._weights
        }

    @functools.cached_property
    def _readers(self) -> list[onnx.NodeProto]:
        return [node for node in self._nodes if node.op_type not in _READ_AT_BUILD and self._sizes.keys() & node.input]
