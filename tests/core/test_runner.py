import ctypes
import glob
import io
import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import pipeline
from core.engine.build_log import BuildLog
from core.engine.client import probe_toolchain
from core.engine.failures import tidy
from core.errors import MissingRequirement, Refused, UsageError
from core.events import LogLine, Stage, StageStarted
from core.folders import ROOT
from core.runner.calibration import fitted
from core.runner.device_queries import answering_from_memory, table_entries
from core.runner.layers import describe_layer
from core.runner.protocol import Channel, ProtocolError
from core.runner.workspace import workspace_for
from core.settings import Precision, Settings
from tests import models
from tests.conftest import children_of


def python_36():
    candidates = [shutil.which("python3.6"), *glob.glob(os.path.expanduser("~/.pyenv/versions/3.6*/bin/python"))]
    working = (path for path in candidates if path and not subprocess.run([path, "-V"], capture_output=True).returncode)
    return next(working, None) or pytest.skip("Python 3.6 is not installed")


def test_the_runner_imports_on_its_own_under_python_36(tmp_path):
    python = python_36()
    shutil.copytree(ROOT / "core" / "runner", tmp_path / "runner")
    if subprocess.run([python, "-c", "import numpy"], capture_output=True).returncode:
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--target", tmp_path, "numpy"], check=True, capture_output=True
        )
    modules = [f"runner.{path.stem}" for path in (tmp_path / "runner").glob("*.py")]
    assert len(modules) > 10
    subprocess.run([python, "-B", "-c", f"import {', '.join(modules)}"], cwd=tmp_path, check=True)
    subprocess.run([python, "-B", "-c", "import launcher.prepare"], cwd=ROOT, check=True)


def test_arrays_and_bytes_cross_the_channel():
    wire = io.BytesIO()
    arrays = {"é": np.arange(6, dtype=np.float16).reshape(2, 3).T, "empty": np.zeros((0, 3), bool), "one": np.array(7)}
    Channel(wire, wire).send({"arrays": arrays, "data": b"\x00\xff"})
    wire.seek(0)
    message = Channel(wire, wire).receive()
    assert message["data"] == b"\x00\xff"
    for name, array in arrays.items():
        np.testing.assert_array_equal(message["arrays"][name], array, strict=True)


@given(st.binary(max_size=40))
def test_noise_on_the_channel_is_an_error(noise):
    wire = io.BytesIO(len(noise).to_bytes(8, "little") + b"[" + noise)
    with pytest.raises((ProtocolError, EOFError)):
        Channel(wire, wire).receive()


def compile_library(path, source):
    compiler = shutil.which("cc") or pytest.skip("there is no C compiler")
    subprocess.run(
        [compiler, "-shared", "-fPIC", "-Wl,-z,relro", "-xc", "-", "-o", path], input=source, text=True, check=True
    )
    return path


def compile_plugin(folder, body):
    source = f"#include <stdio.h>\n#include <signal.h>\n__attribute__((constructor)) void start(void) {{ {body} }}"
    return compile_library(folder / "plugin.so", source)


def test_a_plugin_that_writes_to_stdout_cannot_corrupt_the_protocol(tmp_path):
    events = []
    settings = Settings(Precision.FP32, plugins=(compile_plugin(tmp_path, 'puts("plugin here"); fflush(stdout);'),))
    assert pipeline.convert(models.save(models.convnet(), tmp_path), settings, events.append).engine.is_file()
    assert "plugin here" in [event.text for event in events if isinstance(event, LogLine)]


def test_a_plugin_that_is_not_a_library(tmp_path):
    (tmp_path / "plugin.so").write_text("text")
    with pytest.raises(UsageError, match="plugin library did not load"):
        pipeline.convert(
            models.save(models.convnet(), tmp_path), Settings(plugins=(tmp_path / "plugin.so",)), lambda event: None
        )


@pytest.mark.parametrize(
    ("number", "said"), [(signal.SIGSEGV, "crashes on these nodes"), (signal.SIGKILL, "memory ran out")]
)
def test_a_runner_that_dies_in_mid_build_is_explained(tmp_path, number, said):
    path, is_building = models.save(models.convnet(), tmp_path), False
    (tmp_path / "model.engine").write_bytes(b"earlier")

    def kill_at_its_first_word(event):
        nonlocal is_building
        is_building |= isinstance(event, StageStarted) and event.stage is Stage.BUILD
        for pid in children_of(os.getpid()) if is_building and isinstance(event, LogLine) else ():
            with open(f"/proc/{pid}/cmdline") as command:
                if "core.runner" in command.read():
                    os.kill(pid, number)

    with pytest.raises(Refused, match=said):
        pipeline.convert(path, Settings(Precision.FP32, output=tmp_path / "model.engine"), kill_at_its_first_word)
    assert (tmp_path / "model.engine").read_bytes() == b"earlier"


def test_a_python_without_tensorrt(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(MissingRequirement, match="TensorRT is not installed"):
        probe_toolchain(Settings(python=str(tmp_path / "bin" / "python")), print)


def test_the_workspace_leaves_room_on_a_jetson():
    assert [workspace_for(free << 20, True) >> 20 for free in (300, 2500, 5500, 28000)] == [256, 512, 1024, 8192]


def test_progress_is_read_from_the_log_of_tensorrt_8():
    log = BuildLog()
    lines = [
        "After concat removal: 2 layers",
        "===== Computing reformatting costs",
        *["===== Computing costs for "] * 2,
    ]
    fractions = [progress.fraction for progress in map(log.follow, lines) if progress]
    assert len(fractions) == 3 and fractions == sorted(fractions) and fractions[-1] < 1


def test_source_locations_are_taken_out_of_messages():
    assert tidy('Assertion failed: creator && "Plugin not found"') == "Plugin not found"
    assert tidy("4: [network.cpp::validate::114] Error Code 4: Internal Error (x is UInt8)") == "x is UInt8"


# A driver's query, and a runtime that reaches it through a table. Device 9 does not exist.
QUERIES = """
int asked;
static int query(int *value, int attribute, int device) {
    asked++;
    if (device == 9) return 101;
    *value = 100 * attribute + device;
    return 0;
}
typedef int (*Query)(int *, int, int);
const Query sealed = query;
Query table[3] = {0, query, 0};
int ask(int attribute, int device) {
    int value, status = table[1](&value, attribute, device);
    return status ? -status : value;
}
"""


@pytest.fixture
def runtime(tmp_path):
    """The library, its query's address, and a pattern that matches its path alone."""
    path = compile_library(tmp_path / "runtime.so", QUERIES)
    library = ctypes.CDLL(path)
    return library, ctypes.c_uint64.in_dll(library, "sealed").value, re.compile(re.escape(bytes(path)))


def test_only_writable_entries_of_the_named_libraries_are_found(runtime):
    library, query, pattern = runtime
    table = ctypes.addressof(ctypes.c_uint64.in_dll(library, "table"))
    assert [ctypes.addressof(entry) for entry in table_entries(query, pattern)] == [table + 8]
    assert table_entries(query) == []


def test_the_driver_is_asked_once_for_each_attribute_and_the_table_is_put_back(runtime):
    library, query, pattern = runtime
    asked = ctypes.c_int.in_dll(library, "asked")
    with pytest.raises(KeyError), answering_from_memory(query, table_entries(query, pattern)):
        assert [library.ask(*question) for question in [(13, 0), (13, 1), (36, 0)] * 3] == [1300, 1301, 3600] * 3
        assert asked.value == 3
        assert [library.ask(13, 9), library.ask(13, 9), asked.value] == [-101, -101, 5]  # errors are not kept
        raise KeyError
    assert (library.ask(13, 0), asked.value) == (1300, 6)


@pytest.mark.parametrize(
    ("kind", "key", "reads", "writes", "precision"),
    [
        (
            "CaskConvolution",
            "Format/Datatype",
            "Channel major FP16 format where channel % 8 == 0",
            "Row major linear FP32",
            "FP16",
        ),
        ("CaskConvolution", "Format/Datatype", "Four wide channel vectorized row major Int8 format", "Half", "INT8"),
        ("Reformat", "Format/Datatype", "Row major linear FP32", "Row major linear FP16 format", "FP16"),
        ("Myelin", "Format/Datatype", "Float", "Half", ""),
        ("Gather", "Format/Datatype", "Row major linear Int32", "N/A", ""),
        ("kgen", "Format/Datatype", "UInt8", "Half", "FP16"),
        ("gemm", "Datatype", "BFloat16", "Float", "BF16"),
        ("kgen", "Datatype", "Int64", "Float", "FP32"),
    ],
)
def test_a_layers_precision_in_each_versions_words(kind, key, reads, writes, precision):
    layer = {"LayerType": kind, "Inputs": [{key: reads}], "Outputs": [{key: writes}]}
    assert describe_layer(layer) == {"kind": kind, "precision": precision, "nodes": []}


def test_a_layers_nodes():
    metadata = "[ONNX Layer: /a[0]/Conv]\x1e[ONNX Layer: b | Local Function: f]\x1f[ONNX Layer: c][ONNX Layer: d]"
    assert describe_layer({"Metadata": metadata})["nodes"] == ["/a[0]/Conv", "b", "c", "d"]
    assert describe_layer({"Metadata": None}) == {"kind": "", "precision": "", "nodes": []}


def test_a_calibration_batch_is_fitted_to_the_optimal_shape():
    assert fitted(np.array([[1, 2, 3], [4, 5, 6]]), (3, 2)).tolist() == [[1, 2], [4, 5], [1, 2]]
