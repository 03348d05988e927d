"""What is known about each tensor: its type, its shape, and its value where that does not depend on the data.

Nothing is worked out until it is asked for, so a model that needs no repair costs little.
"""

import dataclasses
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx_graphsurgeon import Constant, Node, Tensor
from onnx_graphsurgeon.exporters.onnx_exporter import OnnxExporter

from core.model.walk import RANDOM_OPERATORS
from core.model.workbench import Workbench
from core.repair.graph import partial
from core.repair.graph.nodes import REARRANGING, bodies, is_copy_of, operator, present, producer, reads, schema_of, walk
from core.repair.graph.partial import Dims
from core.repair.graph.sizes import Number, bounds, is_known, unknown

MAX_FOLDED_ELEMENTS = 1 << 24  # a constant may not be folded into anything larger than this or than itself
_SMALL = 64  # values this short are tracked eagerly, since shapes depend on them


@dataclass(frozen=True, slots=True)
class Fact:
    dtype: np.dtype | None = None
    shape: Dims | None = None
    value: np.ndarray | None = None  # an array of objects if it is only partly known
    is_constant: bool = False

    @property
    def count(self) -> int | None:
        return math.prod(self.shape) if self.shape is not None and all(map(is_known, self.shape)) else None


class Facts:
    def __init__(
        self, workbench: Workbench, opset: int, inputs: Mapping[str, Fact], owners: Mapping[str, Node]
    ) -> None:
        """`owners` maps the inputs of subgraphs to the nodes that hold them."""
        self.opset = opset
        self.complaints: dict[str, str] = {}  # why ONNX finds a node invalid, by its name
        self._workbench = workbench
        self._known = dict(inputs)
        self._owners = owners
        self._large_values: dict[str, np.ndarray | None] = {}

    def __getitem__(self, tensor: Tensor) -> Fact:
        if tensor.name not in self._known:
            for node in _unfinished(tensor, self._needs_inference, self._source):
                self._infer(node)
            if tensor.name not in self._known:
                self._known[tensor.name] = self._leaf(tensor)
        return self._known[tensor.name]

    def constant(self, tensor: Tensor) -> np.ndarray | None:
        """Its value, if that is wholly known and not absurdly large."""
        fact = self[tensor]
        if not fact.is_constant or fact.value is not None:
            return fact.value if fact.is_constant else None
        if isinstance(tensor, Constant):
            return self._workbench.values(OnnxExporter.export_tensor_proto(tensor))
        for node in _unfinished(tensor, self._needs_folding, producer):
            inputs = [self.constant(given) for given in present(node.inputs)]
            limit = max([MAX_FOLDED_ELEMENTS, *(value.size for value in inputs if value is not None)])
            # A size that inference cannot tell, as of NonZero, is modest unless the operator expands.
            counts = [
                self[out].count
                if node.op in ("ConstantOfShape", "Expand", "Range", "Tile", "Pad", "Resize")
                else self[out].count or 0
                for out in present(node.outputs)
            ]
            fits = all(count is not None and count <= limit for count in counts)
            values = self._run(node, inputs) if fits and all(value is not None for value in inputs) else None
            for index, output in enumerate(present(node.outputs)):
                self._large_values[output.name] = values[index] if values else None
        return self._large_values[tensor.name]

    def assume(self, tensor: Tensor, **known: Any) -> None:
        self._known[tensor.name] = _settled(dataclasses.replace(self[tensor], **known))

    def adopt(self, tensor: Tensor, equal: Tensor) -> None:
        self._known[tensor.name] = self[equal]

    def _needs_inference(self, tensor: Tensor) -> bool:
        return tensor.name not in self._known

    def _needs_folding(self, tensor: Tensor) -> bool:
        return self[tensor].value is None and tensor.name not in self._large_values

    def _source(self, tensor: Tensor) -> Node | None:
        return producer(tensor) or self._owners.get(tensor.name)

    def _leaf(self, tensor: Tensor) -> Fact:
        if not isinstance(tensor, Constant):
            return declared(tensor)
        proto = OnnxExporter.export_tensor_proto(tensor)
        fact = Fact(onnx.helper.tensor_dtype_to_np_dtype(proto.data_type), tuple(proto.dims), None, True)
        is_small = math.prod(proto.dims) <= _SMALL and fact.dtype != object
        return dataclasses.replace(fact, value=self._workbench.values(proto)) if is_small else fact

    def _infer(self, node: Node) -> None:
        outputs = present(node.outputs)
        if bodies(node):
            facts = self._infer_control_flow(node)
        # ONNX Runtime saves LayerNormalization into opsets that do not have it yet.
        elif schema := schema_of(operator(node), self.opset) or schema_of(
            operator(node), onnx.defs.onnx_opset_version()
        ):
            facts = self._with_values(node, self._refined(node, self._infer_types(node, schema)))
        else:
            facts = [declared(output) for output in outputs]
        for output, fact in zip(outputs, facts, strict=True):
            self._known[output.name] = _settled(fact)

    def _infer_types(self, node: Node, schema: onnx.defs.OpSchema) -> list[Fact]:
        inputs = {tensor.name: self[tensor] for tensor in present(node.inputs)}
        sizes: dict[str, Number] = {}
        try:
            types = {name: type_proto(fact, sizes) for name, fact in inputs.items()}
            data = {
                name: onnx.numpy_helper.from_array(f.value)
                for name, f in inputs.items()
                if f.is_constant and f.value is not None
            }
            if not schema.has_type_and_shape_inference_function:  # as GreaterOrEqual before opset 16
                schema = onnx.defs.get_schema(node.op)
            found = onnx.shape_inference.infer_node_outputs(schema, OnnxExporter.export_node(node), types, data)
        except Exception as error:  # ONNX raises several kinds
            found = {}
            if all(fact.dtype is not None for fact in inputs.values()):
                self.complaints[node.name] = re.sub(r"\[\w+\] ?", "", str(error)).strip().partition("\n")[0].rstrip(".")
        return [_from_type_proto(found.get(output.name), sizes) for output in present(node.outputs)]

    def _refined(self, node: Node, facts: list[Fact]) -> list[Fact]:
        """Adds the shapes that follow from partly known values, which ONNX's own inference does not track."""
        shapes = [self[tensor].shape if tensor.name else None for tensor in node.inputs]
        values = [None if (v := self[t].value if t.name else None) is None else v.ravel().tolist() for t in node.inputs]
        shape: Dims | None = None
        match node.op, shapes, values:
            case "Reshape", [before, _], [_, list(wanted)]:
                shape = partial.reshaped(before, wanted, node.attrs.get("allowzero", 0))
            case "Expand", [tuple(before), _], [_, list(wanted)]:
                shape = partial.broadcast(before, tuple(wanted))
            case "ConstantOfShape", _, [list(wanted)]:
                shape = tuple(wanted)
            case "Tile", [tuple(before), _], [_, list(times)] if len(times) == len(before):
                shape = tuple(size * count for size, count in zip(before, times, strict=True))
            case "Range", _, [[start], [limit], [1]] if not is_known(limit - start) and bounds(limit - start)[0] >= 0:
                shape = (limit - start,)
            case "Resize", _, [_, _, _, list(wanted)] if not {"axes", "keep_aspect_ratio_policy"} & set(node.attrs):
                shape = tuple(wanted)
            case "Slice", [tuple(before), *_], [_, list(starts), list(ends), *rest] if not any(
                value is None and tensor.name for value, tensor in zip(rest, node.inputs[3:], strict=True)
            ):
                axes, steps = [*rest, None, None][:2]
                dims = list(before)
                for axis, *span in zip(
                    axes or range(len(starts)), starts, ends, steps or [1] * len(starts), strict=False
                ):
                    if not is_known(axis) or not -len(dims) <= axis < len(dims) or span[2] == 0:
                        return facts
                    dims[axis] = partial.sliced(dims[axis], *span)
                shape = tuple(dims)
        if shape is None:
            return facts
        return [dataclasses.replace(facts[0], shape=tuple(int(size) if is_known(size) else size for size in shape))]

    def _with_values(self, node: Node, facts: list[Fact]) -> list[Fact]:
        inputs = [self[tensor] for tensor in present(node.inputs)]
        is_constant = all(fact.is_constant for fact in inputs) and node.op not in RANDOM_OPERATORS
        is_small = all(fact.count is not None and fact.count <= _SMALL and fact.dtype is not None for fact in facts)
        values = self._small_values(node, inputs, facts, is_constant) if is_small else None
        return [
            dataclasses.replace(
                fact, value=values[index] if values else None, is_constant=is_constant and fact.dtype is not None
            )
            for index, fact in enumerate(facts)
        ]

    def _small_values(
        self, node: Node, inputs: list[Fact], facts: list[Fact], is_constant: bool
    ) -> list[np.ndarray] | None:
        if node.op in ("Shape", "Size") and (dims := inputs[0].shape) is not None:
            whole = dims[node.attrs.get("start", 0) : node.attrs.get("end")] if node.op == "Shape" else math.prod(dims)
            return [np.array(whole, object)]
        if node.op == "ReduceSum" and (cast := producer(node.inputs[0])) and cast.op == "Cast" and not is_constant:
            counted = self[cast.inputs[0]]
            if counted.dtype == bool and counted.count is not None and facts[0].count == 1:
                return [np.full(facts[0].shape or (), unknown(0, counted.count), object)]
        values = [fact.value for fact in inputs if fact.value is not None]
        if len(values) < len(inputs) or facts[0].dtype is None:
            return None
        if is_constant:
            return self._run(node, values)
        if node.op in REARRANGING:
            return self._rearranged(node, inputs, values)
        if node.op.startswith("Reduce") and facts[0].count == 1:
            result = partial.reduced(node.op, values[0], facts[0].shape or ())
        else:
            result = partial.elementwise(node.op, values, facts[0].dtype)
        return None if result is None else [result]

    def _rearranged(self, node: Node, inputs: list[Fact], values: list[np.ndarray]) -> list[np.ndarray] | None:
        """Runs the operator on the positions of the values, and then looks the values up."""
        moved = len(values) if node.op == "Concat" else 1
        if not all(fact.is_constant for fact in inputs[moved:]):
            return None
        pool = np.concatenate([partial.objects(value).ravel() for value in values[:moved]])
        ends = np.cumsum([value.size for value in values[:moved]])
        places = [
            np.arange(end - value.size, end).reshape(value.shape) for end, value in zip(ends, values, strict=False)
        ]
        results = self._run(node, [*places, *values[moved:]])
        return results and [pool[result.ravel()].reshape(result.shape) for result in results]

    def _run(self, node: Node, inputs: list[Any]) -> list[np.ndarray] | None:
        try:
            with np.errstate(all="ignore"):
                return [np.asarray(result) for result in self._evaluate(node, inputs)]
        except Exception:  # whatever it cannot evaluate stays in the graph
            return None

    def _evaluate(self, node: Node, inputs: list[Any]) -> Any:
        """Exporters put shapes together with three operators, which are not worth the evaluator's slow import."""
        match operator(node), inputs:
            case "Gather", [values, indices]:
                return [np.take(values, indices, node.attrs.get("axis", 0))]
            case "Unsqueeze", [values, *axes]:
                return [np.expand_dims(values, tuple(np.ravel(axes or node.attrs["axes"])))]
            case "Concat", _:
                return [np.concatenate(inputs, node.attrs["axis"])]
        from onnx.reference import ReferenceEvaluator

        feeds = dict(zip((tensor.name for tensor in present(node.inputs)), inputs, strict=True))
        # Given a bare node, it would ignore the opset.
        graph = onnx.GraphProto(
            node=[OnnxExporter.export_node(node)], output=[{"name": t.name} for t in present(node.outputs)]
        )
        return ReferenceEvaluator(graph, opsets={"": self.opset}).run(None, feeds)

    def _infer_control_flow(self, node: Node) -> list[Fact]:
        if node.op == "If":
            branches = [[self[out] for out in node.attrs[name].outputs] for name in ("then_branch", "else_branch")]
            condition = self.constant(node.inputs[0])
            facts = (
                [_joined(a, b) for a, b in zip(*branches, strict=True)]
                if condition is None
                else branches[not condition.all()]
            )
            facts = [Fact(fact.dtype, fact.shape) for fact in facts]
        elif node.op == "Loop":
            facts = self._infer_loop(node)
        else:
            for body in bodies(node):
                self._known |= {port.name: _settled(declared(port)) for port in body.inputs}
            facts = [declared(output) for output in node.outputs]
        return [fact for fact, output in zip(facts, node.outputs, strict=False) if output.name]

    def _infer_loop(self, node: Node) -> list[Fact]:
        """Assumes that the state keeps its shape, and loosens that until the body agrees."""
        body = node.attrs["body"]
        state = [self[tensor] for tensor in node.inputs[2:]]
        for index, (before, after) in enumerate(zip(body.inputs[2:], body.outputs[1:], strict=False)):
            if not is_copy_of(after, before):
                state[index] = Fact(state[index].dtype, state[index].shape)
        counter = Fact(np.dtype(np.int64), (), np.array(unknown(0), object))
        for _ in range(3):
            for inner in walk(body.nodes):
                for output in inner.outputs:
                    self._known.pop(output.name, None)
            for port, fact in zip(body.inputs, [counter, Fact(np.dtype(bool), ()), *state], strict=False):
                self._known[port.name] = _settled(fact)
            results = [self[output] for output in body.outputs[1:]]
            if all(old.shape == new.shape for old, new in zip(state, results, strict=False)):
                break
            state = [
                old if old.shape == new.shape else _joined(old, new) for old, new in zip(state, results, strict=False)
            ]
        scans = [Fact(fact.dtype, fact.shape and (unknown(0), *fact.shape)) for fact in results[len(state) :]]
        return [Fact(fact.dtype, fact.shape) for fact in state] + [
            dataclasses.replace(fact, shape=(unknown(0),)) if fact.shape == () else fact for fact in scans
        ]


def declared(tensor: Tensor) -> Fact:
    """What the file says about a tensor."""
    dtype = tensor.dtype if getattr(tensor, "type", "tensor_type") == "tensor_type" else None
    if isinstance(dtype, int):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(dtype) if dtype else None
    dims = tensor.shape if dtype is not None else None
    shape = None if dims is None else tuple(dim if isinstance(dim, int) and dim >= 0 else unknown(0) for dim in dims)
    return Fact(None if dtype is None else np.dtype(dtype), shape)


def type_proto(fact: Fact, sizes: dict[str, Number]) -> onnx.TypeProto:
    """Each unknown size gets a name, which is entered in `sizes`."""
    if fact.dtype is None:
        return onnx.TypeProto()

    def name_of(size: Number) -> str:
        name = next((name for name, known in sizes.items() if known == size), f"size{len(sizes)}")
        sizes[name] = size
        return name

    dims = None if fact.shape is None else [int(size) if is_known(size) else name_of(size) for size in fact.shape]
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(fact.dtype), dims)


def _from_type_proto(kind: onnx.TypeProto | None, sizes: dict[str, Number]) -> Fact:
    if kind is None or not kind.tensor_type.elem_type:
        return Fact()
    tensor = kind.tensor_type
    dims = (
        dim.dim_value if dim.HasField("dim_value") else sizes.get(dim.dim_param) or unknown(0)
        for dim in tensor.shape.dim
    )
    return Fact(
        onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), tuple(dims) if tensor.HasField("shape") else None
    )


def _settled(fact: Fact) -> Fact:
    """Makes a wholly known value a constant, and stands symbols in for a short integer tensor that is not known."""
    value, dtype = fact.value, fact.dtype
    if dtype is None or fact.shape is None:
        return fact
    if value is not None and value.dtype == object:
        return Fact(dtype, value.shape, value.astype(dtype), True) if all(map(is_known, value.flat)) else fact
    if value is None and not fact.is_constant and dtype.kind in "bi" and fact.count is not None and fact.count <= 8:
        fresh = [unknown(0, 1) if dtype.kind == "b" else unknown() for _ in range(fact.count)]
        return Fact(dtype, fact.shape, np.array(fresh, object).reshape(fact.shape))
    return fact


def _joined(a: Fact, b: Fact) -> Fact:
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Fact(a.dtype)
    return Fact(a.dtype, tuple(x if x == y else unknown(0) for x, y in zip(a.shape, b.shape, strict=True)))


def _unfinished(
    tensor: Tensor, is_pending: Callable[[Tensor], bool], source: Callable[[Tensor], Node | None]
) -> Iterator[Node]:
    """The nodes behind a tensor that still need work, each after those that it reads.

    Graphs are too deep to recurse.
    """
    stack = [(tensor, False)]
    while stack:
        current, inputs_done = stack.pop()
        node = source(current) if is_pending(current) else None
        if node and inputs_done:
            yield node
        elif node:
            stack += [(current, True), *((read, False) for read in reads(node))]
