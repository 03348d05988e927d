import json
import pickle
import random

import pytest

from core.engine.header import MAX_WRAPPER_BYTES, plan_offset, read_header
from core.engine.summary import summarise_engine
from core.errors import Failure, Refused
from core.export.labels import stored_labels
from core.json_text import to_json
from core.record import read_record
from core.samples.recipe import PRESETS
from tests.engines import PLAN, recorded_engine, spec, wrapped

YOLO = {
    "inputs": (spec("images", None, 3, 32, 64),),
    "outputs": (spec("output0", None, 6, 42),),
    "metadata": (("names", "{0: 'cat', 1: 'café'}"), ("task", "detect"), ("stride", "32"), ("version", "8.3")),
}


def test_ultralytics_header_is_read_and_removed(tmp_path, export, command):
    engine = tmp_path / "yolo.engine"
    engine.write_bytes(wrapped({"task": "detect", "names": {0: "cat", 2: "dog"}}))
    assert engine.read_bytes()[plan_offset(engine) :] == PLAN
    shown = command("inspect", engine)["engine"]
    assert (shown["built_by"], shown["wrapper"]["task"]) == ("TensorRT 10.3.0.30", "detect")
    plain, labels = export(engine, "plain").files
    assert plain.read_bytes() == PLAN
    assert labels.read_text() == "cat\nclass 1\ndog\n"


def test_a_header_states_the_engines_real_sizes_and_comes_off_again(tmp_path, export):
    made = export(recorded_engine(tmp_path, settings={"dla_core": 1}, **YOLO), "ultralytics").files[0]
    content = made.read_bytes()
    length = int.from_bytes(content[:4], "little")
    header = json.loads(content[4 : 4 + length])
    assert content[4 + length :] == PLAN
    assert header["names"] == {"0": "cat", "1": "café"}
    assert [header[key] for key in ("imgsz", "batch", "stride", "version", "dla")] == [[32, 64], 8, 32, "8.3", 1]
    plain = export(made, "plain").files[0]
    assert plain.read_bytes() == PLAN
    assert read_record(plain).outputs == YOLO["outputs"]


def test_other_names_go_into_a_header_that_has_no_record(tmp_path, export):
    (tmp_path / "yolo.engine").write_bytes(wrapped({"task": "pose", "names": ["a"]}))
    (tmp_path / "names.txt").write_text("person\n")
    (made,) = export(tmp_path / "yolo.engine", "ultralytics", tmp_path / "names.txt").files
    assert made.read_bytes() == wrapped({"task": "pose", "names": {0: "person"}})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"inputs": (spec("x", 1, 3, 32, 32),)}, "named images"),
        ({"recipe": PRESETS["imagenet"]}, "RGB from 0 to 1"),
        ({"metadata": ()}, "misread"),
        ({"settings": {"cut_outputs": ("neck",)}}, "misread"),
    ],
)
def test_what_ultralytics_would_misread_is_refused(tmp_path, export, change, reason):
    with pytest.raises(Refused, match=reason):
        export(recorded_engine(tmp_path, **YOLO | change), "ultralytics")
    assert not (tmp_path / "out").exists()


def test_damaged_headers_are_read_or_refused_and_never_crash(tmp_path):
    chance, path = random.Random(0), tmp_path / "fuzzed.engine"
    texts = [b'{"a":' + b"[" * depth + b"]" * depth + b"}" for depth in (5, 400, 100_000)]
    texts += [
        b'{"names": {"999999999": NaN, "-1": 1e999}}',
        b'{"names": ["\\ud800", null]}',
        b'{"a":%s}' % (b"9" * 9000),
    ]
    seeds = [PLAN, wrapped({"names": {0: "a"}, "imgsz": [1, 2]}), wrapped({"a": " " * MAX_WRAPPER_BYTES})[:99]]
    seeds += [len(text).to_bytes(4, "little") + text + PLAN for text in texts]
    outcomes = set()
    for _ in range(1500):
        data = bytearray(chance.choice(seeds))
        for _ in range(chance.randrange(3)):
            start = chance.randrange(len(data) + 1)
            data[start : start + chance.choice((0, 1, 1, 1, 50))] = chance.randbytes(chance.randrange(3))
        path.write_bytes(data)
        try:
            summary = summarise_engine(path)
        except Failure:
            outcomes.add("refused")
            continue
        outcomes.add("wrapped" if summary.wrapper else "plain")
        assert data[read_header(path).offset :][1:4] == b"trt"
        assert json.loads(to_json(summary))["wrapper"] == pickle.loads(pickle.dumps(summary)).wrapper
        assert all(stored_labels(summary))
    assert outcomes == {"refused", "wrapped", "plain"}
