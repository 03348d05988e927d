"""Adds plain nodes to a copy of a model's main graph."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx

from core.model.inference import copy_of
from core.model.interface import default_opset
from core.model.walk import all_graphs, all_nodes, subgraphs
from core.model.workbench import Workbench

Operand = str | np.ndarray | np.generic | list[int] | float  # a name, or a constant; a plain number is float32


class Splicer:
    """The new graph holds the nodes given to `keep` and made by `op`, in that order of calls."""

    def __init__(self, model: onnx.ModelProto, workbench: Workbench) -> None:
        self.model = copy_of(model)
        self.model.ir_version = max(model.ir_version, 4)  # before 4, every weight has to be listed as an input
        self.graph = self.model.graph
        self.scope = ""  # what the names of new nodes start with
        self._workbench = workbench
        self._nodes: list[onnx.NodeProto] = []
        self._taken = {name for node in all_nodes(self.graph.node) for name in (node.name, *node.input, *node.output)}
        self._taken |= {item.name for graph in all_graphs(self.graph) for item in (*graph.input, *graph.initializer)}
        self._count = 0

    def keep(self, nodes: Iterable[onnx.NodeProto]) -> None:
        self._nodes += nodes

    def op(self, kind: str, *operands: Operand, into: str = "", **attributes: Any) -> str:
        return self.op_into([into or self.name(kind)], kind, *operands, **attributes)[0]

    def op_into(self, outputs: Sequence[str], kind: str, *operands: Operand, **attributes: Any) -> Sequence[str]:
        inputs = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        self._nodes.append(onnx.helper.make_node(kind, inputs, outputs, self.name(kind), **attributes))
        return outputs

    def largest(self, values: str, axis: int) -> str:
        """Along an axis, which stays."""
        if default_opset(self.model) >= 18:
            return self.op("ReduceMax", values, [axis])
        return self.op("ReduceMax", values, axes=[axis])

    def constant(self, value: Operand) -> str:
        dtype = np.int64 if isinstance(value, list) else None if isinstance(value, np.ndarray | np.generic) else "f4"
        name = self.name("constant")
        self.graph.initializer.append(self._workbench.tensor(name, np.asarray(value, dtype)))
        return name

    def name(self, stem: str) -> str:
        while (name := f"{self.scope}{stem}_{self._count}") in self._taken:
            self._count += 1
        self._taken.add(name)
        return name

    def free(self, name: str) -> str:
        """Makes a tensor's name available, and returns what any tensor that had it is now called."""
        other = self.name(name)
        for graph in all_graphs(self.graph):
            for item in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
                item.name = other if item.name == name else item.name
            for names in (names for node in graph.node for names in (node.input, node.output) if name in names):
                names[:] = [other if used == name else used for used in names]
        return other

    def set_ports(self, field: str, ports: Sequence[onnx.ValueInfoProto]) -> None:
        """`field` is input or output."""
        copied = onnx.GraphProto()
        getattr(copied, field).extend(ports)
        self.graph.ClearField(field)
        self.graph.MergeFrom(copied)

    def finish(self) -> onnx.ModelProto:
        """Leaves out what no output needs."""
        graph, kept = self.graph, []
        needed = {port.name for port in graph.output}
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(filter(None, names_read(node)))
        unread = {tensor.name for tensor in graph.initializer} - needed
        rest = onnx.GraphProto(
            node=reversed(kept),
            initializer=[tensor for tensor in graph.initializer if tensor.name not in unread],
            input=[port for port in graph.input if port.name not in unread],
        )
        for field in ("node", "initializer", "input", "value_info"):
            graph.ClearField(field)
        graph.MergeFrom(rest)
        return self.model


def names_read(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and whatever its subgraphs may take from outside."""
    names = list(node.input)
    for body in subgraphs(node):
        names += [name for inner in body.node for name in names_read(inner)] + [port.name for port in body.output]
    return names
