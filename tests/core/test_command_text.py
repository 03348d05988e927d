"""Settings to command lines and back."""

import contextlib
import dataclasses
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cli.arguments import parse_arguments
from cli.options import settings_from
from core.command_line import convert_command, trtexec_commands
from core.engine.trtexec_reader import read_trtexec_line
from core.errors import UsageError
from core.model.tensors import TensorSpec, format_dims
from core.repair.findings import Action, Diagnosis, Finding
from core.repair.targets import find_target
from core.settings import Precision, Settings, parse_budget
from core.shapes.ranges import InputRange, Range, ShapeRequest, check_range, fixed, parse_request, parse_shape
from tests.every_setting import EVERY_SETTING

MODEL = Path("/models/my net.onnx")
RANGE = Range((1, 3, 8, 8), (2, 3, 8, 8), (4, 3, 8, 8))


def through_the_command_line(chosen):
    arguments = parse_arguments(shlex.split(convert_command(MODEL, chosen))[1:])
    assert arguments.models == [MODEL]
    output = Path(arguments.destination) if arguments.destination else None
    return dataclasses.replace(settings_from(arguments), output=output, host=next(iter(arguments.hosts), None))


def read(text, base=None, inputs=("x", "image:0")):
    return read_trtexec_line(text, base or Settings(), MODEL, inputs)


@pytest.mark.parametrize("field", dataclasses.fields(Settings), ids=lambda field: field.name)
def test_each_setting_survives_copy_as_command(field):
    chosen = Settings(**{field.name: getattr(EVERY_SETTING, field.name)})
    assert chosen != Settings(), "give the new setting a value in tests/every_setting.py"
    assert through_the_command_line(chosen) == chosen


def test_all_settings_together_and_none():
    assert through_the_command_line(EVERY_SETTING) == EVERY_SETTING
    assert convert_command(MODEL, Settings()) == "enginesmith convert '/models/my net.onnx'"


@given(st.text(min_size=1), st.integers(1, 50_000))
def test_any_name_and_budget_survive_copy_as_command(name, thousandths):
    budget = parse_budget(str(thousandths / 1000))
    chosen = Settings(shapes=(ShapeRequest(name, RANGE),), cut_outputs=(f"-{name}.",), budget=budget)
    assert through_the_command_line(chosen) == chosen


@pytest.mark.parametrize("version", ["8.2", "8.5", "10.3"])
def test_our_trtexec_line_reads_back_whole(version):
    chosen = Settings(
        Precision.FP16,
        (ShapeRequest("image:0", RANGE),),
        workspace_mib=512,
        optimization_level=5 if version == "10.3" else None,
        dla_core=1,
        plugins=(Path("/lib/my plugin.so"),),
        cudnn=True,
        timing=False,
        output=Path("/out/it's.engine"),
    )
    inputs, ranges = [TensorSpec("image:0", "float32", ("N", 3, 8, 8))], [InputRange("image:0", RANGE)]
    text, _ = trtexec_commands(MODEL, chosen, inputs, ranges, Diagnosis(version), find_target(version))
    line = read(text)
    assert line.settings == chosen
    assert [flag for flag, _ in line.unused] == ["--allowGPUFallback"]


def test_trtexec_is_given_the_repaired_model_and_no_uncalibrated_int8():
    repaired = Diagnosis("8.5", (Finding("OP01", "", "", "", Action.REPAIRED),))
    text, caveat = trtexec_commands(MODEL, Settings(Precision.INT8), [], [], repaired, find_target("8.5"))
    fix, build = map(shlex.split, text.split(" && "))
    assert f"--onnx={parse_arguments(fix[1:]).destination}" in build
    assert "--int8" not in build and "calibrate" in caveat


@pytest.mark.parametrize(
    "text",
    [
        "trtexec --fp16 --workspace=2048 --shapes=x:2x8",
        "--fp16 --memPoolSize=workspace:2G --optShapes=x:2x8",
        "me@nano:~$ sudo /usr/src/tensorrt/bin/trtexec --fp16 --workspace=2048 --shapes=x:2x8 2>&1 | tee log",
        "&&&& RUNNING TensorRT.trtexec [TensorRT v8502] # trtexec --fp16 --workspace=2048 --shapes=x:2x8\n[I] --best",
        "\ufefftrtexec \\\r\n  --fp16 \\ \r\n  --memPoolSize=workspace:2048MiB \\\r\n  --shapes=x:2x8\r\n",
        "I ran:\n\ntrtexec –fp16\xa0—workspace=2048 --shapes=“x”:2X8 # and it's slow",
    ],
)
def test_trtexec_lines_as_people_copy_them(text):
    line = read(text)
    assert line.settings == Settings(Precision.FP16, (ShapeRequest("x", fixed((2, 8))),), workspace_mib=2048)
    assert not line.unused


def test_unused_flags_are_listed_and_other_settings_kept():
    unused = ["--onnx=b.onnx", "--fp16", "--noTF32", "--shapes=y:1x2", "--workspace=lots", "--saveEngine=$HOME/e", "x"]
    line = read(" ".join(["trtexec", *unused, "--int8"]), Settings(quick=True))
    assert [flag for flag, _ in line.unused] == unused
    assert "no input 'y'" in dict(line.unused)["--shapes=y:1x2"]
    assert line.settings == Settings(Precision.INT8, quick=True)
    assert read("trtexec --verbose").settings.precision is Precision.FP32


@pytest.mark.parametrize("text", ["", "python export.py --half", "trtexec --onnx='a", "trtexec " + "--fp16 " * 9999])
def test_what_is_not_a_trtexec_line_is_refused(text):
    with pytest.raises(UsageError):
        read(text)


def jumble(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=12).map("".join)


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(
                [
                    *("minShapes", "optShapes", "shapes", "workspace", "memPoolSize", "saveEngine", "plugins", "onnx"),
                    *("useDLACore", "builderOptimizationLevel", "tacticSources", "fp16", "best"),
                ]
            ),
            jumble("x:", "1x2", ",", "workspace:", "0", "9" * 30, "1.5", "G", "'", "~", "/", "\\", "\0", "²", "|"),
        )
    )
)
def test_fuzzed_trtexec_lines_are_read_or_refused(flags):
    with contextlib.suppress(UsageError):
        line = read("trtexec " + " ".join(f"--{flag}={value}" for flag, value in flags))
        assert {request.name for request in line.settings.shapes} <= {"x"}
        assert line.settings.workspace_mib is None or line.settings.workspace_mib > 0
        assert not set(line.used) & set(dict(line.unused))


@settings(max_examples=400)
@given(st.sampled_from(["", "x=", "a:0="]), jumble("1", "3", "0", "x", "1x3", "×", "*", ",", " ", "-", "9" * 10, "٣"))
def test_fuzzed_shapes_are_read_or_refused(name, text):
    with contextlib.suppress(UsageError):
        request = parse_request(name + text)
        assert all(parse_shape(format_dims(shape)) == shape for shape in request.range)
        check_range(TensorSpec(request.name, "float32", None), request.range)
        assert all(1 <= low <= best <= high for low, best, high in zip(*request.range, strict=True))
