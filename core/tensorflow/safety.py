"""Finds what in a TensorFlow file would run code or touch files, before TensorFlow is allowed to load it."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_OUTSIDE_WORLD = re.compile(
    r"PyFunc|File|Save|Checkpoints|Dataset|Reader|Writer|Summary|Print|Debug|Rpc|Send|Recv|ImmutableConst|LoadAndRemap|Vocab|Dump|^IO>"
)
_ONLY_BUILDS_NAMES = {"ShardedFilename", "ShardedFilespec"}
_PLAIN_FUNCTION = re.compile(
    r"(compat\.v1\.)?((math|nn|linalg|image|signal|__operators__)\.\w+|cast|clip_by_value|concat|convert_to_tensor|einsum|expand_dims"
    r"|gather|identity|ones_like|pad|range|repeat|reshape|reverse|shape|split|squeeze|stack|tile|transpose|unstack|where|zeros_like)"
)


def unsafe_operations(graph: Any) -> set[str]:
    """Of a GraphDef."""
    return _unsafe([*graph.node, *(node for function in graph.library.function for node in function.node_def)])


def unsafe_in_saved_model(meta_graph: Any) -> set[str]:
    """Every SavedModel holds the operations that saved it. They are let pass if nothing else can reach them."""
    graph = meta_graph.graph_def
    nodes = {node.name: node for node in graph.node}
    functions = {function.signature.name: function for function in graph.library.function}
    read = {node_name(name) for node in graph.node for name in node.input}
    saver = node_name(meta_graph.saver_def.save_tensor_name)
    named = [tensor.name for signature in meta_graph.signature_def.values() for tensor in signature.outputs.values()]
    named += [name for collection in meta_graph.collection_def.values() for name in collection.node_list.value]
    roots = [*(set(nodes) - read - {saver}), *map(node_name, [*named, meta_graph.saver_def.restore_op_name])]
    reached = _reachable(roots, nodes, lambda node: map(node_name, node.input))
    called = [*meta_graph.object_graph_def.concrete_functions, *(name for node in reached for name in _calls(node))]
    bodies = _reachable(called, functions, lambda body: (name for node in body.node_def for name in _calls(node)))
    return _unsafe([*reached, *(node for body in bodies for node in body.node_def)])


def _reachable(roots: list[str], items: dict[str, Any], leads_to: Callable[[Any], Iterable[str]]) -> list[Any]:
    found: dict[str, Any] = {}
    while roots:
        if (name := roots.pop()) in items and name not in found:
            found[name] = items[name]
            roots += leads_to(items[name])
    return list(found.values())


def unsafe_layers(config: Any) -> Iterator[str]:
    """Of a Keras model's JSON configuration."""
    if isinstance(config, dict) and "class_name" in config:
        name, module = config.get("class_name"), config.get("module") or "keras"
        if name in ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper") or not re.match(
            r"(keras|tf_keras|builtins)\b", str(module)
        ):
            yield str(name)
        elif name in ("TFOpLambda", "SlicingOpLambda") and not _PLAIN_FUNCTION.fullmatch(
            str(config["config"].get("function"))
        ):
            yield f"tf.{config['config'].get('function')}"
        elif name == "TensorFlowOpLayer" and _OUTSIDE_WORLD.search(str(config["config"]["node_def"].get("op"))):
            yield str(config["config"]["node_def"]["op"])
    for item in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
        yield from unsafe_layers(item)


def _unsafe(nodes: Iterable[Any]) -> set[str]:
    return {
        node.op for node in nodes if _OUTSIDE_WORLD.search(node.op) and not node.op.startswith("__inference")
    } - _ONLY_BUILDS_NAMES


def _calls(node: Any) -> list[str]:
    return [node.op, *(called.name for value in node.attr.values() for called in (value.func, *value.list.func))]


def node_name(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]
