"""Gives a retrained model the engine of an earlier one with the same graph, in place of a build."""

import json
from pathlib import Path

import numpy as np
import onnx

from core.cache import ENGINES, FACTS, key_of
from core.child import ChildDied
from core.engine.client import RunnerClient, Written
from core.model.skeleton import layer_weights, skeleton_hash
from core.model.workbench import Workbench
from core.record import file_sha256
from core.runner.protocol import Message, RequestError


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
