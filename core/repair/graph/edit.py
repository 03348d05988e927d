"""Builds the nodes that replace another, in whatever spelling the model's opset uses."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx_graphsurgeon import Graph, Node, Tensor, Variable
from onnx_graphsurgeon.importers.onnx_importer import OnnxImporter

from core.precision.half import HALF_MAX
from core.repair.graph.declined import Declined, NeedsFixedShape, NeedsOpset
from core.repair.graph.document import Document
from core.repair.graph.nodes import ELEMENTWISE, detach, optional, present, producer, rewire, schema_of
from core.repair.graph.partial import Dims
from core.repair.graph.sizes import Number, is_known
from core.repair.graph.spelling import OF_DATA_TYPE, SCALARS, SLOTS

END = 2**31 - 1  # "to the end", in a form that every parser takes
_FOLD_UP_TO = 4096
_NEWEST_OPSET = 20

Operand = Any  # a tensor, a numpy array, a number, a list of numbers, or None for an input that is left out


class Edit:
    """`e.Add(x, 1)` makes a node and returns its output.

    Plain numbers take the type of the tensor beside them. A parameter that some opsets take as an attribute is always
    given by keyword. What can be computed at once becomes a constant.
    """

    def __init__(self, document: Document, origin: Node | None = None) -> None:
        self.document = document
        self.target = document.target
        self.nodes: list[Node] = []
        self.origin = origin

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name[0].isupper():
            raise AttributeError(name)
        return functools.partial(self.op, name)

    # What is known

    def shape(self, tensor: Tensor) -> Dims:
        shape = self.document.facts[tensor].shape
        if shape is None:
            raise Declined(f"the shape of '{tensor.name}' is unknown")
        return shape

    def rank(self, tensor: Tensor) -> int:
        return len(self.shape(tensor))

    def fixed(self, tensor: Tensor, axes: slice = slice(None)) -> list[int]:
        sizes = self.shape(tensor)[axes]
        if not all(map(is_known, sizes)):
            raise NeedsFixedShape
        return list(sizes)

    def length(self, tensor: Tensor, axis: int) -> int:
        return self.fixed(tensor, slice(axis, axis + 1 or None))[0]

    def dtype(self, tensor: Tensor) -> np.dtype:
        dtype = self.document.facts[tensor].dtype
        if dtype is None:
            raise Declined(f"the type of '{tensor.name}' is unknown")
        return dtype

    def value(self, tensor: Tensor) -> np.ndarray | None:
        return self.document.facts.constant(tensor)

    def require(self, tensor: Tensor) -> np.ndarray:
        value = self.value(tensor)
        if value is not None:
            return value
        if self.document.facts[tensor].value is not None:
            raise NeedsFixedShape
        raise Declined(f"'{tensor.name}' is not a constant")

    def number(self, tensor: Tensor) -> Number:
        """The value of a one-element tensor, which may be a Size. None if nothing is known of it."""
        value = self.document.facts[tensor].value
        return value.item() if value is not None and value.size == 1 else None

    def given(self, node: Node, slot: int) -> Tensor | None:
        """An input, or None if it is left out or empty, which Resize treats alike."""
        tensor = optional(node, slot)
        return tensor if tensor and self.document.facts[tensor].count != 0 else None

    def parameter(self, node: Node, name: str, default: Any = None) -> Any:
        """A constant parameter, whether this opset makes it an attribute or an input."""
        if name in node.attrs or (given := optional(node, SLOTS[node.op][name])) is None:
            return node.attrs.get(name, default)
        values = self.require(given).ravel().tolist()
        return values[0] if name in SCALARS else values

    # Making nodes

    def op(self, name: str, *operands: Operand, outputs: int = 1, **attributes: Any) -> Any:
        schema = schema_of(name, self.document.opset)
        if schema is None or (name == "Equal" and self.document.opset < 11 and self.dtype(operands[0]).kind == "f"):
            later = range(max(self.document.opset + 1, 11), _NEWEST_OPSET + 1)
            raise NeedsOpset(next(opset for opset in later if schema_of(name, opset)))
        tensors = [operand for operand in operands[name == "Where" :] if isinstance(operand, Tensor)]
        like = (
            self.dtype(tensors[0])
            if tensors
            and (name in ELEMENTWISE or name in ("Concat", "MatMul"))
            and len(tensors) < len(operands) - (name == "Where")
            else None
        )
        inputs = [self.tensor(operand, like) for operand in operands]
        attributes = {key: value for key, value in attributes.items() if value is not None}
        for key, slot in SLOTS.get(name, {}).items():
            if key in attributes:
                self._spell(schema, key, slot, inputs, attributes)
        made = self._add(name, inputs, attributes, outputs)
        return made[0] if outputs == 1 else made

    def tensor(self, operand: Operand, like: Any = None) -> Tensor:
        if isinstance(operand, Tensor):
            return operand
        if operand is None:
            return Variable.empty()
        if isinstance(operand, float) and like == np.float16 and math.isfinite(operand):
            operand = min(max(operand, -HALF_MAX), HALF_MAX)  # a mask value must not become an infinity
        values = np.asarray(operand, like)
        if like is None and not isinstance(operand, np.ndarray | np.generic) and values.dtype == np.float64:
            values = values.astype(np.float32)
        return OnnxImporter.import_tensor(self.document.workbench.tensor(self._name("constant"), values))

    def variable(self, dtype: Any = None, shape: Sequence[int] | None = None) -> Variable:
        return Variable(self._name("tensor"), dtype, shape)

    def copy(self, node: Node, inputs: Sequence[Operand], scope: Mapping[str, Tensor] | None = None) -> list[Tensor]:
        """The same node on other inputs. `scope` says what its subgraphs should read in place of outer tensors."""
        attributes = {
            key: self._copy_graph(value, scope or {}) if isinstance(value, Graph) else value
            for key, value in node.attrs.items()
        }
        return self._add(node.op, list(map(self.tensor, inputs)), attributes, len(node.outputs), node)

    def inline(self, graph: Graph, inputs: Sequence[Tensor], scope: Mapping[str, Tensor] | None = None) -> list[Tensor]:
        known = {**(scope or {}), **{port.name: given for port, given in zip(graph.inputs, inputs, strict=True)}}
        for node in graph.nodes:
            made = self.copy(node, [known.get(tensor.name, tensor) for tensor in node.inputs], known)
            known.update((old.name, new) for old, new in zip(node.outputs, made, strict=True) if old.name)
        return [known.get(port.name, port) for port in graph.outputs]

    def body(self, inputs: Sequence[Variable], outputs: Sequence[Tensor]) -> Graph:
        """The nodes made so far, as a subgraph."""
        ports = []
        for tensor in outputs:
            fact = self.document.facts[tensor]
            ports.append(self.variable(fact.dtype))
            self.bind(ports[-1], tensor)
        self.document.output_names.update(port.name for port in ports)
        return Graph(self.nodes, inputs, ports, self._name("body"))

    def replace(self, node: Node, results: Tensor | Sequence[Tensor | None]) -> list[Node]:
        """Detaches the node, puts the results in the place of its outputs, and returns the new nodes."""
        results = [results] if isinstance(results, Tensor) else list(results)
        pairs = [
            (old, new)
            for old, new in zip(node.outputs, results + [None] * len(node.outputs), strict=False)
            if self.document.is_used(old)
        ]
        if missing := next((old for old, new in pairs if new is None), None):
            raise Declined(f"its output '{missing.name}' is in use")
        detach(node)
        mine = set(map(id, self.nodes))
        for old, new in pairs:
            assert new is not None
            self.document.facts.adopt(old, new)
            maker = producer(new)
            if maker and id(maker) in mine and not new.outputs and sum(other is new for other in results) == 1:
                maker.outputs[[output.name for output in maker.outputs].index(new.name)] = old
            elif old.name in self.document.output_names:
                self.bind(old, new)
            else:  # parsers want some inputs to be constants themselves, not copies of them
                rewire(old, new)
        return self.nodes

    def bind(self, port: Tensor, value: Tensor) -> None:
        """Makes a graph's output, which has to keep its name, give this value."""
        self._append("Identity", {}, [value], [port])

    def discard(self) -> None:
        for node in self.nodes:
            detach(node)
        self.nodes = []

    # Idioms

    def cast(self, tensor: Tensor, dtype: Any, exact: bool = False) -> Tensor:
        """`exact` promises that every value fits the new type, so that a cast back can be left out."""
        maker = producer(tensor)
        if maker and maker.name in self.document.exact_casts and self.dtype(tensor) != dtype:
            tensor = maker.inputs[0]
        if self.dtype(tensor) == dtype:
            return tensor
        result = self.Cast(tensor, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
        if exact and (made := producer(result)):
            self.document.exact_casts.add(made.name)
        return result

    def slice(self, tensor: Tensor, axis: int, start: Operand, end: Operand = END, step: int = 1) -> Tensor:
        starts, ends = ([edge] if isinstance(edge, int) else edge for edge in (start, end))
        return self.Slice(
            tensor, starts=starts, ends=ends, axes=[axis % self.rank(tensor)], steps=None if step == 1 else [step]
        )

    def pick(self, tensor: Tensor, axis: int, index: int) -> Tensor:
        """One position, keeping the axis."""
        return self.slice(tensor, axis, index, index + 1 or END)

    def dim(self, tensor: Tensor, axis: int) -> Operand:
        """An int where the size is known, otherwise a one-element tensor."""
        size = self.shape(tensor)[axis]
        return size if is_known(size) else self.pick(self.Shape(tensor), 0, axis % self.rank(tensor))

    def dims(self, tensor: Tensor) -> list[Operand]:
        return [self.dim(tensor, axis) for axis in range(self.rank(tensor))]

    def vector(self, parts: Sequence[Operand]) -> Tensor:
        """An int64 vector from ints and one-element tensors."""
        if not any(isinstance(part, Tensor) for part in parts):
            return self.tensor(parts, np.int64)
        return self.Concat(*(part if isinstance(part, Tensor) else [part] for part in parts), axis=0)

    def reshape(self, tensor: Tensor, parts: Sequence[Operand]) -> Tensor:
        return self.Reshape(tensor, self.vector(parts))

    def unsqueeze(self, tensor: Tensor, *axes: int) -> Tensor:
        return (
            self.Unsqueeze(tensor, axes=sorted(axis % (self.rank(tensor) + len(axes)) for axis in axes))
            if axes
            else tensor
        )

    def squeeze(self, tensor: Tensor, *axes: int) -> Tensor:
        return self.Squeeze(tensor, axes=sorted(axis % self.rank(tensor) for axis in axes)) if axes else tensor

    def transpose(self, tensor: Tensor, order: Sequence[int]) -> Tensor:
        return tensor if list(order) == sorted(order) else self.Transpose(tensor, perm=[int(axis) for axis in order])

    def move_axis(self, tensor: Tensor, source: int, destination: int) -> Tensor:
        order = list(range(self.rank(tensor)))
        order.insert(destination % self.rank(tensor), order.pop(source))
        return self.transpose(tensor, order)

    def arange(self, count: Operand, axis: int = 0, rank: int = 1) -> Tensor:
        """0, 1, 2 ... along one axis of a tensor of this rank."""
        values = (
            self.Range(0, self.squeeze(count, 0), 1) if isinstance(count, Tensor) else self.tensor(np.arange(count))
        )
        return self.unsqueeze(values, *(other for other in range(rank) if other != axis % rank))

    def minimum(self, a: Tensor, b: Operand) -> Tensor:
        """Min and Max take integers only from opset 12."""
        return self.Min(a, b) if self.dtype(a).kind == "f" else self.Where(self.Less(a, b), a, b)

    def maximum(self, a: Tensor, b: Operand) -> Tensor:
        return self.Max(a, b) if self.dtype(a).kind == "f" else self.Where(self.Greater(a, b), a, b)

    def clamp(self, tensor: Tensor, low: Operand, high: Operand) -> Tensor:
        return self.minimum(self.maximum(tensor, low), high)

    def product(self, sizes: Sequence[Operand]) -> Operand:
        """Of ints and one-element tensors."""
        known = math.prod(size for size in sizes if not isinstance(size, Tensor))
        dynamic = [size for size in sizes if isinstance(size, Tensor)]
        return functools.reduce(self.Mul, dynamic + [known] * (known != 1)) if dynamic else known

    def positive(self, indices: Tensor, size: Operand) -> Tensor:
        """int64 indices, with negative ones counted from the end."""
        indices = self.cast(indices, np.int64)
        size = self.squeeze(size, 0) if isinstance(size, Tensor) else size
        return self.Where(self.Less(indices, 0), self.Add(indices, size), indices)

    def total(self, terms: Sequence[Operand]) -> Tensor:
        """The sum of those that are not None."""
        return functools.reduce(self.Add, [term for term in terms if term is not None])

    def _spell(
        self, schema: onnx.defs.OpSchema, key: str, slot: int, inputs: list[Tensor], attributes: dict[str, Any]
    ) -> None:
        given = attributes.pop(key)
        if key in schema.attributes:
            values = self.require(given) if isinstance(given, Tensor) else np.asarray(given)
            values = values.astype(float if key in (*OF_DATA_TYPE, "scales") else np.int64).ravel().tolist()
            attributes[key] = values[0] if key in SCALARS else values
        elif slot < len(schema.inputs):
            like = self.dtype(inputs[0]) if key in OF_DATA_TYPE else np.float32 if key == "scales" else np.int64
            inputs += [Variable.empty()] * (slot + 1 - len(inputs))
            inputs[slot] = self.tensor([given] if key == "k" and isinstance(given, int) else given, like)
        elif (self.require(given) if isinstance(given, Tensor) else np.asarray(given)).tolist() != [1] * len(
            attributes.get("starts", ())
        ):
            raise NeedsOpset(11)  # a Slice with steps

    def _add(
        self, name: str, inputs: list[Tensor], attributes: dict[str, Any], count: int, like: Node | None = None
    ) -> list[Tensor]:
        outputs = [self.variable() for _ in range(count)]
        for index, old in enumerate(like.outputs if like else ()):
            if not old.name:
                outputs[index] = Variable.empty()
            elif like and like.domain:
                outputs[index].dtype, outputs[index].shape = old.dtype, old.shape
        self._append(name, attributes, inputs, outputs, like)
        facts = self.document.facts
        limit = max([_FOLD_UP_TO, *(facts[tensor].count or 0 for tensor in present(inputs))])
        results = [facts[output] for output in present(outputs)]
        # Quantisation nodes on weights are what tells TensorRT to use INT8.
        if "uantizeLinear" in name or not all(fact.is_constant and (fact.count or 0) <= limit for fact in results):
            return outputs
        values = [self.value(output) if output.name else None for output in outputs]
        if any(value is None and output.name for value, output in zip(values, outputs, strict=True)):
            return outputs
        detach(self.nodes.pop())
        return [self.tensor(value) for value in values]

    def _append(
        self,
        name: str,
        attributes: dict[str, Any],
        inputs: list[Tensor],
        outputs: list[Tensor],
        like: Node | None = None,
    ) -> Node:
        document, origin = self.document, like or self.origin
        label = document.label(origin) if origin else "repair"
        node = Node(
            name,
            document.prepared.node_names.take(label if like else f"{label}/{name}"),
            attributes,
            inputs,
            outputs,
            like and like.domain,
        )
        document.prepared.labels[node.name] = label
        if like and like.name in document.exact_casts:
            document.exact_casts.add(node.name)
        self.nodes.append(node)
        return node

    def _copy_graph(self, graph: Graph, scope: Mapping[str, Tensor]) -> Graph:
        inner = Edit(self.document, self.origin)
        ports = [Variable(self._name("tensor"), port.dtype, port.shape, port.type) for port in graph.inputs]
        for port in ports:
            self.document.facts.assume(port, shape=None, value=None)  # declared shapes may hold for one iteration only
        return inner.body(ports, inner.inline(graph, ports, scope))

    def _name(self, kind: str) -> str:
        prefix = self.document.label(self.origin) if self.origin else "repair"
        return self.document.prepared.tensor_names.take(f"{prefix}/{kind}")
