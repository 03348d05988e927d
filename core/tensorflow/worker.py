"""The child process that holds TensorFlow. It freezes a model, converts it with tf2onnx, and runs it for reference."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

from core.runner.protocol import RequestError, connect_to_parent, serve
from core.tensorflow import safety, sources

_OPSET = 13  # the newest that TensorRT 8.2 knows
_NEVER_OUTPUTS = {
    "Assert",
    "Const",
    "NoOp",
    "Placeholder",
    "PlaceholderWithDefault",
    "Exit",
    "Switch",
    "Enter",
    "ControlTrigger",
}


class Frozen:
    """A GraphDef with its input and output tensors, each under the name that the ONNX model gives it."""

    def __init__(self, graph: Any, inputs: dict[str, str], outputs: dict[str, str]) -> None:
        _refuse_if(safety.unsafe_operations(graph))
        if not inputs or not outputs:
            raise RequestError("model", f"it has no {'outputs' if inputs else 'inputs'}")
        self.graph, self.inputs, self.outputs = graph, inputs, outputs


class Worker:
    def __init__(self) -> None:
        self._frozen: Any = None
        self._session: Any = None

    def load(self, path: str) -> None:
        loaders = {sources.FROZEN: _load_frozen, sources.SAVED_MODEL: _load_saved_model, sources.KERAS: _load_keras}
        self._frozen = loaders[sources.kind_of(Path(path)) or sources.FROZEN](Path(path))

    def convert(self, destination: str) -> None:
        import tf2onnx

        frozen = self._frozen
        renames = {tensor: name for name, tensor in (frozen.inputs | frozen.outputs).items() if name != tensor}
        tf2onnx.convert.from_graph_def(
            frozen.graph,
            input_names=list(frozen.inputs.values()),
            output_names=list(frozen.outputs.values()),
            opset=_OPSET,
            tensors_to_rename=renames,
            output_path=destination,
        )

    def run(self, inputs: dict[str, Any]) -> dict[str, Any]:
        import numpy as np
        import tensorflow as tf

        if self._session is None:
            with tf.Graph().as_default() as graph:
                tf.import_graph_def(self._frozen.graph, name="")
            self._session = tf.compat.v1.Session(graph=graph)
        try:
            results = self._session.run(
                self._frozen.outputs, {self._frozen.inputs[name]: value for name, value in inputs.items()}
            )
        except (tf.errors.OpError, ValueError) as error:
            raise RequestError("run", str(error)) from error
        return {name: np.asarray(value) for name, value in results.items()}


def _refuse_if(unsafe: set[str]) -> None:
    if unsafe:
        raise RequestError("unsafe", ", ".join(sorted(unsafe)))


def _load_frozen(path: Path) -> Frozen:
    import tensorflow as tf

    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    _refuse_if(safety.unsafe_operations(graph))
    if any(node.op in ("VariableV2", "VarHandleOp") for node in graph.node):
        raise RequestError("model", "it is not frozen, so its weights are missing")
    read = {safety.node_name(name) for node in graph.node for name in node.input}
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(graph, name="")
    ends = [
        op for op in imported.get_operations() if op.name not in read and op.type not in _NEVER_OUTPUTS and op.outputs
    ]
    # Graphs keep loose ends, such as unused slices. Exporters mark the real outputs with Identity.
    marked = [op for op in ends if op.type == "Identity" and "/" not in op.name]
    graph = tf.compat.v1.graph_util.extract_sub_graph(graph, [op.name for op in marked or ends])
    inputs = [f"{node.name}:0" for node in graph.node if node.op == "Placeholder"]
    return Frozen(
        graph, {name: name for name in inputs}, {op.outputs[0].name: op.outputs[0].name for op in marked or ends}
    )


def _load_saved_model(path: Path) -> Frozen:
    from tensorflow.core.protobuf import saved_model_pb2
    from tf2onnx import tf_loader

    description = sources.files_of(path)[0]
    for meta_graph in saved_model_pb2.SavedModel.FromString(description.read_bytes()).meta_graphs:
        _refuse_if(safety.unsafe_in_saved_model(meta_graph))
    graph, inputs, outputs, renames = tf_loader.from_saved_model(
        str(description.parent), None, None, return_tensors_to_rename=True
    )
    return Frozen(
        graph, *({(renames or {}).get(tensor, tensor): tensor for tensor in side} for side in (inputs, outputs))
    )


def _load_keras(path: Path) -> Frozen:
    import h5py
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            config, version, suffix = (
                archive.read("config.json"),
                json.loads(archive.read("metadata.json"))["keras_version"],
                ".keras",
            )
    else:
        with h5py.File(path, "r") as file:
            config, version, suffix = file.attrs.get("model_config"), file.attrs.get("keras_version", "2"), ".h5"
    if config is None:
        raise RequestError("model", "it holds weights but no network")
    _refuse_if(set(safety.unsafe_layers(json.loads(config))))
    keras = __import__(
        "keras" if (version.decode() if isinstance(version, bytes) else version).startswith("3") else "tf_keras"
    )
    link = Path(os.environ["TMPDIR"], "model" + suffix)  # Keras goes by the suffix, in lower case
    link.symlink_to(path)
    model = keras.models.load_model(str(link), compile=False, safe_mode=True)
    specs = [tf.TensorSpec(port.shape, port.dtype, port.name.partition(":")[0]) for port in model.inputs]
    call = tf.function(
        lambda *given: tf.nest.flatten(model(given[0] if len(given) == 1 else list(given), training=False))
    )
    frozen = convert_variables_to_constants_v2(call.get_concrete_function(*specs), lower_control_flow=False)
    names = getattr(model, "output_names", None) or [f"output_{index}" for index in range(len(frozen.outputs))]
    inputs = {spec.name: tensor.name for spec, tensor in zip(specs, frozen.inputs, strict=True)}
    return Frozen(
        frozen.graph.as_graph_def(),
        inputs,
        {name: tensor.name for name, tensor in zip(names, frozen.outputs, strict=True)},
    )


if __name__ == "__main__":
    os.environ.update(
        CUDA_VISIBLE_DEVICES="", TF_CPP_MIN_LOG_LEVEL="2", KERAS_BACKEND="tensorflow"
    )  # the GPU is the builder's
    worker = Worker()
    serve(connect_to_parent(), {"load": worker.load, "convert": worker.convert, "run": worker.run})
