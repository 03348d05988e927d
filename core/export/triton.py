"""A model repository for Triton."""

import shlex

from core.errors import Refused
from core.export.bundle import Bundle
from core.export.interface import refuse_rtx
from core.export.labels import model_metadata
from core.export.templates import render
from core.record import EngineRecord, file_sha256
from core.settings import Task

_FLOATS = {"float32": "TYPE_FP32", "float16": "TYPE_FP16", "bfloat16": "TYPE_BF16"}
_LABELS = "labels.txt"


def write(bundle: Bundle) -> None:
    interface, name = bundle.interface, bundle.name
    refuse_rtx("Triton", interface.rtx)
    ports = interface.inputs + interface.outputs
    if scalar := next((port for port in ports if not port.dims), None):
        raise Refused(f"{scalar.name} is a scalar, which Triton does not serve.", "Give it one dimension in the model.")
    command = ["tritonserver", f"--model-repository={bundle.folder}"]
    if interface.plugins:
        command.append(f"--backend-config=tensorrt,plugins={';'.join(interface.plugins)}")
    bundle.notes.append(f"Serve it with: {shlex.join(command)}")
    if (picture := interface.picture()) and not bundle.record.settings.camera:
        bundle.notes.append(f"Triton does not prepare pictures, so clients must follow the recipe {picture.recipe}.")
    bundle.notes += bundle.record.repairs.interface_changes
    labels = bundle.add_labels(f"{name}/{_LABELS}")
    config = render(
        "config.pbtxt",
        name=name,
        max_batch=_max_batch(bundle),
        types={port.dtype: _FLOATS.get(port.dtype, f"TYPE_{port.dtype.upper()}") for port in ports},
        labels=_LABELS if labels and interface.class_count else "",  # Triton labels an output's largest values
        **interface.template_values(),
    )
    bundle.add_text(f"{name}/config.pbtxt", config)
    bundle.add_plan(f"{name}/1/model.plan")


def _max_batch(bundle: Bundle) -> int:
    """0 unless every tensor leads with the batch: Triton cuts each output along that axis to answer its clients."""
    interface, record = bundle.interface, bundle.record
    if any(port.dims[0] != -1 or port.values for port in interface.inputs + interface.outputs):
        return 0
    batches = {(port.shapes.min[0], port.shapes.max[0]) for port in interface.inputs}
    is_known = (record.task in (Task.CLASSIFY, Task.SEGMENT, Task.EMBED) and len(interface.outputs) == 1) or (
        interface.gives_results or "stride" in model_metadata(bundle.summary)
    )
    if len(batches) == 1 and min(batches)[0] == 1 and (is_known or _model_names_one_batch(record)):
        return min(batches)[1]
    bundle.notes.append("Triton will not merge requests: not every first axis is known to be a batch that starts at 1.")
    return 0


def _model_names_one_batch(record: EngineRecord) -> bool:
    """An engine forgets the names of its dimensions, but the model may still be there to ask."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        if not record.model.path.is_file() or file_sha256(record.model.path) != record.model.sha256:
            return False
        graph = onnx.load(record.model.path, format="protobuf", load_external_data=False).graph
    except (OSError, DecodeError):
        return False
    first_axes = {value.name: value.type.tensor_type.shape.dim[:1] for value in (*graph.input, *graph.output)}
    names = {"".join(dim.dim_param for dim in first_axes.get(spec.name, ())) for spec in record.inputs + record.outputs}
    return len(names) == 1 and names != {""}
