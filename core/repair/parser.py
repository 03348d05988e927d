"""Asks an installed TensorRT's parser about single nodes and whole models."""

import json

import onnx
from onnx_graphsurgeon import Constant, Node

from core.cache import FACTS, key_of
from core.child import ChildDied
from core.engine.client import RunnerClient
from core.engine.failures import ParseProblem, parse_problems
from core.engine.identity import toolchain_key
from core.model.skeleton import skeleton_hash
from core.model.workbench import Workbench
from core.repair.graph.document import Document
from core.repair.graph.nodes import bodies, operator, present, producer
from core.repair.graph.prepare import in_running_order
from core.repair.graph.sizes import is_known
from core.runner.protocol import RequestError
from core.settings import Settings

_PARSE_SECONDS = 600
_MOST_PARAMETER_NODES = 60


class Parser:
    def __init__(self, runner: RunnerClient, workbench: Workbench, settings: Settings) -> None:
        self._toolchain_key = toolchain_key(runner.toolchain, settings)
        self._runner = runner
        self._workbench = workbench
        self._answers: dict[object, str] = {}

    def problems(self, model: onnx.ModelProto) -> list[ParseProblem]:
        """Answers are kept between runs, since the parser takes seconds to start and a refit does not need it."""
        key = key_of("parser", self._toolchain_key, skeleton_hash(model, None))
        if known := FACTS.read(key):
            return [ParseProblem(*problem) for problem in json.loads(known)]
        path, problems = self._workbench.write(model), []
        try:
            self._runner.call("parse", _PARSE_SECONDS, model=path)
        except (RequestError, ChildDied) as error:
            problems = parse_problems(error, model, self._runner.log)
            if isinstance(error, ChildDied) or error.kind != "parse":  # it may not happen again
                return problems
        finally:
            path.unlink()
        FACTS.write(key, json.dumps(problems).encode())
        return problems

    def objection(self, node: Node, document: Document) -> str | None:
        """Why it refuses this node alone; "" if it takes it; None if the question cannot be put."""
        if bodies(node):
            return None
        key = _signature(node, document)
        if key not in self._answers:
            model = document.extract([*_parameter_nodes(node, document), node], present(node.outputs))
            if model is None:
                return None
            self._answers[key] = next((problem.text for problem in self.problems(model)), "")
        return self._answers[key]


def _parameter_nodes(node: Node, document: Document) -> list[Node]:
    """The arithmetic on shapes and constants that feeds it, which the parser treats differently from a plain input."""
    found: dict[int, Node] = {}
    pending = present(node.inputs)
    while pending and len(found) < _MOST_PARAMETER_NODES:
        tensor = pending.pop()
        maker, fact = producer(tensor), document.facts[tensor]
        if maker and id(maker) not in found and not bodies(maker) and (fact.is_constant or fact.value is not None):
            found[id(maker)] = maker
            pending += present(maker.inputs)
    return in_running_order(
        list(found.values()), lambda n: (t.name for t in n.inputs), lambda n: (t.name for t in n.outputs)
    )


def _signature(node: Node, document: Document) -> object:
    """Equal for nodes that a parser cannot tell apart, so that each kind is asked about once."""
    inputs = []
    for tensor in node.inputs:
        fact = document.facts[tensor]
        shape = fact.shape and tuple(size if is_known(size) else -1 for size in fact.shape)
        value = fact.value.tobytes() if isinstance(tensor, Constant) and fact.value is not None else None
        inputs.append((bool(tensor.name), fact.dtype, shape, isinstance(tensor, Constant), fact.is_constant, value))
    attributes = repr(sorted((key, getattr(value, "dtype", value)) for key, value in node.attrs.items()))
    return operator(node), document.opset, attributes, tuple(inputs), tuple(bool(out.name) for out in node.outputs)
