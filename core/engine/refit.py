"""Gives a retrained model the engine of an earlier one with the same graph, in place of a build."""

import json
import math
from pathlib import Path

import numpy as np
import onnx

from core.cache import ENGINES, FACTS, key_of
from core.child import ChildDied
from core.engine.client import RunnerClient, Written
from core.model.skeleton import layer_weights, skeleton_hash
from core.model.walk import all_nodes, constants_of
from core.model.workbench import Workbench
from core.record import file_sha256
from core.runner.protocol import Message, RequestError

_MOST_UNFUSED = 0.03  # of the nodes
_READ_AT_BUILD = ("Resize", "Upsample", "Clip", "Pad", "Dropout")  # their constants become settings, not weights


def is_plain_network(model: onnx.ModelProto) -> bool:
    """Whether its constants are nearly all layers' weights.

    A refittable engine cannot fold the others into weights or a kernel's code, and arithmetic on them may need FP32.
    """
    graph, weights = model.graph, layer_weights(model.graph)
    sizes = {
        name: math.prod(tensor.dims)
        for name, tensor in constants_of(graph).items()
        if tensor.data_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16) and name not in weights
    }
    nodes = list(all_nodes(graph.node))
    linear = {node.output[0] for node in nodes if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul")}
    unfused = sum(
        any(name in sizes and (sizes[name] == 1 or not linear.isdisjoint(node.input)) for name in node.input)
        for node in nodes
        if node.op_type not in _READ_AT_BUILD
    )
    return bool(weights) and unfused <= len(nodes) * _MOST_UNFUSED


class Refitter:
    """`build_key` stands for everything else that went into the build."""

    def __init__(self, model: onnx.ModelProto, workbench: Workbench, build_key: str) -> None:
        self._model = model
        self._workbench = workbench
        self._key = key_of("refit", build_key, skeleton_hash(model, workbench.values))

    def refit(self, runner: RunnerClient, path: Path) -> Message | None:
        """What the earlier build reported, or None if there has to be a new one."""
        earlier = json.loads(FACTS.read(self._key) or "null")
        engine = earlier and ENGINES.read(earlier["engine"])
        if not engine:
            return None
        (source := self._workbench.new_path(".engine")).write_bytes(engine)
        weights = {
            name: np.ascontiguousarray(self._workbench.values(tensor))
            for name, tensor in layer_weights(self._model.graph).items()
        }
        try:
            runner.call("refit", earlier=source, engine=Written(path), weights=weights)
        except (RequestError, ChildDied):
            return None
        return earlier["built"]

    def offer(self, path: Path, built: Message) -> None:
        """The engine itself is shelved with the result that it belongs to."""
        FACTS.write(self._key, json.dumps({"engine": file_sha256(path), "built": built}).encode())
