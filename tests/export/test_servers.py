"""Triton and DeepStream. Neither runs here, so their files are read with their own schema and headers."""

import configparser
import dataclasses
import runpy
import subprocess

import numpy as np
import pytest
from google.protobuf import text_format

from core.camera.options import Camera
from core.errors import Refused
from core.record import ModelIdentity, file_sha256
from core.samples.recipe import PRESETS, parse_recipe
from core.settings import Task
from core.shapes.ranges import InputRange, Range, fixed
from tests import models
from tests.engines import NINE_OUTPUTS, PLAN, recorded_engine, spec

PICTURES = (spec("image", None, 3, 16, 32),)
NAMES = ("names", "['a;b', 'c', 'd']")
CLASSIFIER = {"task": Task.CLASSIFY, "inputs": PICTURES, "outputs": (spec("p", None, 3),), "metadata": (NAMES,)}


@pytest.fixture
def triton(tmp_path, export):
    (package,) = pytest.importorskip("tritonclient", reason="scripts/test installs tritonclient").__path__
    schema = runpy.run_path(f"{package}/grpc/model_config_pb2.py")  # importing it would need gRPC

    def parse(**fields):
        export(recorded_engine(tmp_path, **fields), "triton")
        assert (tmp_path / "out/net/1/model.plan").read_bytes() == PLAN
        return text_format.Parse((tmp_path / "out/net/config.pbtxt").read_text(), schema["ModelConfig"]())

    return parse


@pytest.fixture
def nvinfer(tmp_path, export):
    def parse(**fields):
        export(recorded_engine(tmp_path, **fields), "deepstream")
        config = configparser.ConfigParser()
        config.read(tmp_path / "out" / "net-nvinfer.txt")
        assert (tmp_path / "out" / config["property"]["model-engine-file"]).read_bytes() == PLAN
        return config["property"]

    return parse


def test_triton_gets_all_nine_outputs_in_full(triton):
    config = triton(outputs=NINE_OUTPUTS)
    assert (config.name, config.platform, config.max_batch_size, len(config.output)) == ("net", "tensorrt_plan", 0, 9)
    assert config.input[0].dims == [1, 3, 256, 320]


def test_triton_batches_a_classifier_and_labels_it(triton, tmp_path):
    config = triton(**CLASSIFIER, settings={"dla_core": 1})
    assert (config.max_batch_size, config.input[0].dims, config.output[0].dims) == (8, [3, 16, 32], [3])
    assert (tmp_path / "out/net" / config.output[0].label_filename).read_text() == "a;b\nc\nd\n"
    assert config.instance_group[0].secondary_devices[0].device_id == 1


def test_triton_reads_shape_inputs_and_odd_names(triton):
    name = 'a"\\\n}é'
    sizes = InputRange("size", fixed((2,)), Range((1, 1), (2, 2), (4, 4)))
    config = triton(inputs=(spec("size", 2, dtype="int32"),), ranges=(sizes,), outputs=(spec(name, None, None),))
    assert config.input[0].is_shape_tensor
    assert (config.output[0].name, config.output[0].dims) == (name, [-1, -1])


def test_triton_reshapes_an_output_that_is_only_a_batch(triton):
    found = (spec("boxes", None, 5, 4), spec("scores", None, 5), spec("classes", None, 5, dtype="int32"))
    outputs = (*found, spec("count", None, dtype="int32"))
    count = triton(inputs=PICTURES, outputs=outputs, settings={"camera": Camera()}).output[-1]
    assert (count.dims, count.HasField("reshape"), count.reshape.shape) == ([1], True, [])


@pytest.mark.parametrize(("first_axis", "batch"), [("N", 8), ("rows", 0)])
def test_triton_batches_only_along_an_axis_that_the_model_calls_the_same(tmp_path, export, first_axis, batch):
    model = models.save(
        models.make_model(f"net (float[N,4] x) => (float[{first_axis},4] y) {{ y = Relu(x) }}"), tmp_path
    )
    fields = {"inputs": (spec("x", None, 4),), "outputs": (spec("y", None, 4),)}
    export(recorded_engine(tmp_path, model=ModelIdentity(model, file_sha256(model), None), **fields), "triton")
    assert f"max_batch_size: {batch}\n" in (tmp_path / "out/net/config.pbtxt").read_text()


def test_nvinfers_arithmetic_is_the_recipes(nvinfer, tmp_path):
    recipe = parse_recipe("imagenet,std=0.226,order=bgr,fit=letterbox,layout=nchw")
    config = nvinfer(**CLASSIFIER, recipe=recipe)
    pixels = np.array([0, 100, 255])
    given = config.getfloat("net-scale-factor") * (pixels - np.array(config["offsets"].split(";"), float))
    np.testing.assert_allclose(given, (pixels / 255 - recipe.mean) / 0.226, rtol=1e-6)
    keys = ("infer-dims", "model-color-format", "maintain-aspect-ratio", "network-mode", "network-type", "batch-size")
    assert [config[key] for key in keys] == ["3;16;32", "1", "1", "2", "1", "2"]
    assert (tmp_path / "out" / config["labelfile-path"]).read_text() == "a,b;c;d\n"


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        (spec("m", None, 5, 16, 32), "2"),
        (spec("m", None, 5, 8, 16), "100"),
        (spec("m", None, 16, 32, dtype="int32"), "100"),
    ],
)
def test_nvinfers_own_parser_gets_only_the_masks_that_it_can_read(nvinfer, output, kind):
    assert nvinfer(task=Task.SEGMENT, inputs=PICTURES, outputs=(output,))["network-type"] == kind


@pytest.mark.parametrize(
    ("dims", "values"),
    [((7, 2), "10, 1, 8, 1, 4, 1, 6, 1, 0, 0, .1, 0, .9, .1"), ((2, 6), "8, 5, 12, 11, .9, 2, 0, 0, 1, 1, .1, 0")],
)
def test_the_parser_of_yolos_boxes_builds_and_reads_them(nvinfer, tmp_path, third_party, dims, values):
    folders = [f"-isystem{third_party(name)}" for name in ("deepstream", "cuda", "tensorrt-10.3")]
    config = nvinfer(inputs=PICTURES, outputs=(spec("y", None, *dims),), metadata=(NAMES, ("task", "detect")))
    (tmp_path / "try.cpp").write_text(f"""#include "out/parse_boxes.cpp"
        #include <cstdio>
        int main() {{
            float values[] = {{{values}}};
            NvDsInferLayerInfo layer{{}};
            layer.buffer = values, layer.inferDims = {{2, {{{dims[0]}, {dims[1]}}}}};
            NvDsInferParseDetectionParams settings;
            settings.numClassesConfigured = 3, settings.perClassPreclusterThreshold = {{.25, .25, .25}};
            std::vector<NvDsInferObjectDetectionInfo> found;
            {config["parse-bbox-func-name"]}({{layer}}, {{32, 16, 3}}, settings, found);
            for (auto box : found) printf("%u %g %g %g %g", box.classId, box.left, box.top, box.width, box.height);
        }}""")
    subprocess.run(["g++", "-std=c++17", *folders, "try.cpp"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]) == b"2 8 5 4 6"


@pytest.mark.parametrize(
    ("kind", "change", "reason"),
    [
        ("triton", {"tensorrt": "TensorRT-RTX 1.7.1"}, "TensorRT-RTX"),
        ("triton", {"outputs": (spec("loss"),)}, "scalar"),
        ("deepstream", {"tensorrt": "TensorRT-RTX 1.7.1"}, "TensorRT-RTX"),
        ("deepstream", {"recipe": PRESETS["imagenet"]}, r"one scale.*--recipe imagenet,std=0\.226"),
        ("deepstream", {"recipe": dataclasses.replace(PRESETS["raw"], scale=-1.0)}, "negative"),
        ("deepstream", {"inputs": (spec("frame", None, 8, 8, 3, dtype="uint8"),)}, "read as uint8"),
        ("deepstream", {"inputs": (*PICTURES, spec("size", None, 2))}, "nothing else"),
        ("deepstream", {"outputs": (spec("boxes", None, None, 4),)}, "depends on the data"),
        ("deepstream", {"outputs": (spec("boxes", 100, 4),)}, "first axis"),
    ],
)
def test_what_a_server_would_misread_is_refused(tmp_path, export, kind, change, reason):
    with pytest.raises(Refused, match=reason):
        export(recorded_engine(tmp_path, **CLASSIFIER | change), kind)
    assert not (tmp_path / "out").exists()
