"""The layers of a loaded engine: their time, precision and place."""

import collections
import json
import re
from typing import Any, Dict, List

from .protocol import Message
from .session import Session

_RUNS = 10
_PRECISIONS = (("INT8", "(?<!u)int8"), ("BF16", "bf16|bfloat"), ("FP16", "fp16|half"), ("FP32", "fp32|float"))
_NODE = re.compile(r"\[ONNX Layer: (.*?)(?: \| Local Function: .*?)?\](?=[\x1e\x1f\[]|$)")


def time_layers(session: Session) -> List[Message]:
    totals: Dict[str, float] = collections.OrderedDict()

    class Profiler(session.library.trt.IProfiler):  # type: ignore[name-defined,misc]
        def report_layer_time(self, name: str, ms: float) -> None:
            totals[name] = totals.get(name, 0.0) + ms

    session.context.profiler = _profiler = Profiler()
    for run in range(_RUNS + 1):
        session.enqueue()
        session.stream.synchronize()
        if run == 0:
            totals.clear()
    facts = _inspect(session)
    session.renew_context()
    return [dict(facts.get(name, {}), name=name, ms=total / _RUNS) for name, total in totals.items()]


def describe_layer(layer: Message) -> Message:
    """From the inspector's JSON. A layer computes in the type that it reads, and a reformat in the one it writes."""
    kind = layer.get("LayerType", "")
    ports = layer.get("Inputs", []) * (kind not in ("Reformat", "Myelin")) + layer.get("Outputs", [])
    formats = [str(port.get("Format/Datatype") or port.get("Datatype", "")) for port in ports]
    found = [label for text in formats for label, words in _PRECISIONS if re.search(words, text, re.IGNORECASE)]
    nodes = _NODE.findall(str(layer.get("Metadata", "")))
    return {"kind": kind, "precision": found[0] if found and kind != "Myelin" else "", "nodes": nodes}


def _inspect(session: Session) -> Dict[str, Message]:
    """Nothing, for an engine that was built without details."""
    if not session.library.detailed_layers:
        return {}
    inspector = session.engine.create_engine_inspector()
    inspector.execution_context = session.context  # without its shapes, a dynamic engine hides its formats
    try:
        layers: Any = json.loads(inspector.get_engine_information(session.library.trt.LayerInformationFormat.JSON))
    except (TypeError, ValueError):  # a failure gives None, and TensorRT 8 does not escape names
        return {}
    return {layer["Name"]: describe_layer(layer) for layer in layers.get("Layers", []) if isinstance(layer, dict)}
