"""Engine files with records, for tests of what never loads them."""

import dataclasses
import json

import msgspec

from core.folders import ROOT
from core.json_text import to_json
from core.model.tensors import TensorSpec
from core.record import EngineRecord, file_sha256, record_path
from core.shapes.ranges import InputRange, Range

PLAN = b"ftrt" + bytes(20) + bytes([10, 3, 0, 30]) + b"weights"


def spec(name, *dims, dtype="float32"):
    return TensorSpec(name, dtype, dims)


NINE_OUTPUTS = tuple(spec(f"head_{size}", 1, 2, size) for size in range(1, 10))


def wrapped(metadata, plan=PLAN):
    text = json.dumps(metadata).encode()
    return len(text).to_bytes(4, "little") + text + plan


def recorded_engine(folder, name="net.engine", settings=(), **fields):
    """The stored record of format 1, with other `fields`. Sizes that vary get the range 1, 2, 8."""
    stored = (ROOT / "tests" / "core" / "record_format_1.json").read_bytes()
    record = msgspec.json.decode(stored, type=EngineRecord, dec_hook=lambda kind, value: kind(value))
    if "inputs" in fields and "ranges" not in fields:
        fields["ranges"] = tuple(
            InputRange(port.name, Range(*(tuple(dim or size for dim in port.dims) for size in (1, 2, 8))))
            for port in fields["inputs"]
        )
    engine = folder / name
    engine.write_bytes(PLAN)
    fields |= {"engine_sha256": file_sha256(engine), "engine_bytes": len(PLAN)}
    record = dataclasses.replace(record, settings=dataclasses.replace(record.settings, **dict(settings)), **fields)
    record_path(engine).write_text(to_json(record))
    return engine
