"""What a repair rule is."""

import functools
import importlib
import pkgutil
from collections.abc import Sequence
from typing import ClassVar

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.document import Document
from core.repair.graph.edit import Edit
from core.repair.targets import NONE, Targets


class Rule:
    code: ClassVar[str]  # stable: users skip rules by it
    title: ClassVar[str]
    problem: ClassVar[str]  # what is wrong, in a user's words
    remedy: ClassVar[str]  # what the rule does about it
    # Phrases by which a TensorRT log shows this fault. " … " stands for any text.
    signatures: ClassVar[Sequence[str]] = ()
    also_covers: ClassVar[Sequence[str]] = ()  # operators that a log may call missing, besides those that it matches


class NodeRule(Rule):
    """Replaces one node at a time."""

    operators: ClassVar[Sequence[str]] = ()  # empty means any
    priority: ClassVar[int] = 0  # among rules for one node, a higher one is tried sooner
    # Parsers that refuse a matching node. An installed parser is asked instead.
    rejected_by: ClassVar[Targets] = NONE
    # Versions that parse it and then crash, fail to build or give wrong answers. Asking their parser would not tell.
    mishandled_by: ClassVar[Targets] = NONE

    def matches(self, node: Node, e: Edit) -> bool:
        return True

    def rewrite(self, node: Node, e: Edit) -> Tensor | Sequence[Tensor | None]:
        """Tensors equal to the node's outputs, made with `e`. Raises Declined to say why not."""
        raise NotImplementedError


class GraphRule(Rule):
    """Changes many nodes at once, or the model's inputs and outputs."""

    targets: ClassVar[Targets]
    runs_first: ClassVar[bool] = False  # otherwise it waits until the node rules have nothing left to do

    def find(self, document: Document) -> Sequence[Node] | None:
        """The nodes at fault, which may be none at all. None if there is nothing to repair."""
        raise NotImplementedError

    def apply(self, document: Document) -> None:
        """Raises Declined, before it changes anything, to say why not."""
        raise NotImplementedError


@functools.cache
def all_rules() -> tuple[NodeRule | GraphRule, ...]:
    """In the order of their codes, which is also the order in which they are tried."""
    package = importlib.import_module("core.repair.rules")
    rules = []
    for info in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{info.name}")
        for item in vars(module).values():
            if isinstance(item, type) and issubclass(item, NodeRule | GraphRule) and item.__module__ == module.__name__:
                rules.append(item())
    return tuple(sorted(rules, key=lambda rule: rule.code))
