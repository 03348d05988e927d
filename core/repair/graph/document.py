"""A model under repair."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
import onnx_graphsurgeon as gs
from onnx_graphsurgeon import Graph, Node, Tensor
from onnx_graphsurgeon.exporters.onnx_exporter import OnnxExporter

from core.model.interface import default_opset, input_specs
from core.model.walk import all_graphs
from core.model.workbench import Workbench
from core.repair.graph.facts import Fact, Facts, declared, type_proto
from core.repair.graph.nodes import bodies, detach, needed_for, present, producer, reads, walk
from core.repair.graph.prepare import Prepared, in_running_order
from core.repair.graph.sizes import Number, is_known, symbols, unknown
from core.repair.targets import Target
from core.shapes.ranges import InputRange

gs.logger.G_LOGGER.severity = gs.logger.G_LOGGER.ERROR  # it would print to stdout


class Document:
    def __init__(
        self, model: onnx.ModelProto, workbench: Workbench, target: Target, ranges: Sequence[InputRange]
    ) -> None:
        self.prepared = Prepared(model)
        self.graph: Graph = gs.import_onnx(self.prepared.model)
        self.workbench = workbench
        self.target = target
        self.ranges = {item.name: item for item in ranges}
        self.opset = default_opset(model)
        # Before 4, every weight has to be listed as an input.
        self.ir_version = max(model.ir_version, min(4, target.max_ir_version or 4))
        self.interface_changes: list[str] = []
        self.padded_outputs: dict[str, int] = {}
        self.exact_casts: set[str] = set()  # Cast nodes whose input is known to fit the type that they cast to
        self._dims = {spec.name: spec.dims for spec in input_specs(model.graph)}
        self.refresh()

    def nodes(self) -> Iterator[Node]:
        return walk(self.graph.nodes)

    def graphs(self) -> list[Graph]:
        return [self.graph, *(body for node in self.nodes() for body in bodies(node))]

    def label(self, node: Node) -> str:
        """What the user's model calls this node, or the one that it was made from."""
        return self.prepared.labels.get(node.name, node.name)

    def is_used(self, tensor: Tensor) -> bool:
        return bool(tensor.name) and (bool(tensor.outputs) or tensor.name in self.output_names)

    def refresh(self) -> None:
        """Forgets what was inferred, after a change to types, shapes or subgraphs."""
        owners = {port.name: node for node in self.nodes() for body in bodies(node) for port in body.inputs}
        self.output_names = {port.name for graph in self.graphs() for port in graph.outputs}
        named: dict[object, Number] = {}
        self.facts = Facts(
            self.workbench, self.opset, {port.name: self._input_fact(port, named) for port in self.graph.inputs}, owners
        )

    def sort(self) -> None:
        self.graph.nodes = in_running_order(
            self.graph.nodes, lambda node: (t.name for t in reads(node)), lambda node: (t.name for t in node.outputs)
        )

    def remove_unused_nodes(self) -> None:
        for graph in reversed(self.graphs()):
            kept = needed_for(graph.nodes, graph.outputs)
            if len(kept) < len(graph.nodes):
                alive = set(map(id, kept))
                for node in graph.nodes:
                    if id(node) not in alive:
                        detach(node)
                graph.nodes = kept

    def export(self) -> onnx.ModelProto:
        source = self.prepared.model
        declarations = {port.name: port for port in (*source.graph.input, *source.graph.output)}
        inputs, outputs = (
            [self._port(port, declarations[port.name]) for port in ports]
            for ports in (self.graph.inputs, self.graph.outputs)
        )
        model = self._model(self.graph.nodes, inputs, outputs)
        model.graph.name = source.graph.name or model.graph.name
        model.metadata_props.extend(source.metadata_props)
        for field in ("producer_name", "producer_version", "domain", "model_version", "doc_string"):
            setattr(model, field, getattr(source, field))
        return model

    def extract(self, nodes: Sequence[Node], outputs: Sequence[Tensor]) -> onnx.ModelProto | None:
        """Some nodes as a model of their own. None if too little is known about what they read."""
        made = {output.name for node in nodes for output in node.outputs}
        read = {tensor.name: tensor for node in nodes for tensor in reads(node) if not isinstance(tensor, gs.Constant)}
        inputs = [tensor for name, tensor in read.items() if name not in made]
        if any(self.facts[tensor].dtype is None or self.facts[tensor].shape is None for tensor in inputs):
            return None
        sizes: dict[str, Number] = {}

        def port(tensor: Tensor) -> onnx.ValueInfoProto:
            fact = self.facts[tensor]
            return onnx.helper.make_value_info(
                tensor.name, type_proto(fact if fact.dtype else Fact(np.dtype("float32")), sizes)
            )

        return self._model(nodes, list(map(port, inputs)), list(map(port, outputs)))

    def _input_fact(self, port: Tensor, named: dict[object, Number]) -> Fact:
        fact, planned = declared(port), self.ranges.get(port.name)
        if fact.shape is None:
            return fact
        dims = list(fact.shape)
        for axis, size in enumerate(dims):
            if not is_known(size):
                # A guess says nothing of the sizes at which a saved model will be used.
                span = (
                    (planned.shapes.min[axis], planned.shapes.max[axis])
                    if planned and not planned.guess
                    else (1, math.inf)
                )
                name = (self._dims[port.name] or [None] * len(dims))[axis] or (port.name, axis)
                dims[axis] = named.setdefault(name, unknown(span[0], span[1] + (span[0] == span[1]), (port.name, axis)))
        return Fact(fact.dtype, tuple(dims))

    def _port(self, tensor: Tensor, original: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
        """The original declaration, corrected where the type has changed or a size has become known."""
        port = onnx.ValueInfoProto()
        port.CopyFrom(original)
        fact, kind = self.facts[tensor], port.type.tensor_type
        if fact.dtype is None:
            return port
        kind.elem_type = onnx.helper.np_dtype_to_tensor_dtype(fact.dtype)
        if fact.shape is not None:
            if not kind.HasField("shape") or len(kind.shape.dim) != len(fact.shape):
                kind.shape.CopyFrom(onnx.TensorShapeProto(dim=[{}] * len(fact.shape)))
            for dim, size in zip(kind.shape.dim, fact.shape, strict=True):
                if is_known(size):
                    dim.dim_value = size
                elif dim.HasField("dim_value") and (
                    dim.dim_value < 0 or (producer(tensor) and any(s.source for s in symbols(size)))
                ):
                    dim.Clear()
        return port

    def _model(
        self, nodes: Sequence[Node], inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        graph = onnx.helper.make_graph(list(map(OnnxExporter.export_node, nodes)), "model", inputs, outputs)
        for inner in all_graphs(graph):  # GraphSurgeon copies outer constants into each subgraph that reads them
            inner.ClearField("initializer")
            inner.ClearField("value_info")
        weights = {t.name: t for node in walk(nodes) for t in present(node.inputs) if isinstance(t, gs.Constant)}
        graph.initializer.extend(map(OnnxExporter.export_tensor_proto, weights.values()))
        if self.ir_version < 4:
            graph.input.extend(
                onnx.helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer
            )
        versions = {entry.domain: entry.version for entry in self.prepared.model.opset_import}
        domains = sorted({node.domain for node in walk(nodes) if node.domain and node.domain != "ai.onnx"})
        imports = [("", self.opset), *((domain, versions.get(domain, 1)) for domain in domains)]
        return onnx.ModelProto(
            ir_version=self.ir_version, graph=graph, opset_import=[onnx.helper.make_opsetid(*item) for item in imports]
        )
