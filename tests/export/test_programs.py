"""The Python and C++ programs, as far as they go with no GPU. tests/gpu runs the Python one."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from core.camera.options import Camera
from core.samples.recipe import PRESETS, Recipe, parse_recipe
from core.settings import Task
from core.shapes.ranges import InputRange, Range, fixed
from tests.engines import NINE_OUTPUTS, recorded_engine, spec

ODD_NAME = 'it\'s "odd"\\\n*/ é??/'
ENGINES = {
    "nine outputs": {"outputs": NINE_OUTPUTS},
    "everything": {
        "inputs": (
            spec(ODD_NAME, None, 3, 8, 8, dtype="float16"),
            spec("size", 2, dtype="int32"),
            spec("on", dtype="bool"),
        ),
        "ranges": (
            InputRange(ODD_NAME, Range((1, 3, 8, 8), (2, 3, 8, 8), (4, 3, 8, 8))),
            InputRange("size", fixed((2,)), Range((1, 1), (2, 2), (4, 4))),
            InputRange("on", fixed(())),
        ),
        "outputs": (spec(ODD_NAME + "2", None, 3, dtype="float16"),),
        "settings": {"plugins": (Path("/opt/a 'b\".so"),), "dla_core": 0},
        "recipe": PRESETS["imagenet"],
        "task": Task.CLASSIFY,
        "metadata": (("names", "['a', 'b', 'c']"),),
    },
    "camera": {
        "inputs": (spec("frame", 1, 8, 8, 3, dtype="uint8"),),
        "outputs": (spec("boxes", 1, None, 4), spec("scores", 1, 5), spec("classes", 1, 5), spec("count", 1)),
        "settings": {"camera": Camera()},
        "timings": None,
    },
}


@pytest.mark.parametrize("version", ["TensorRT 8.2.1", "TensorRT 8.5.2", "TensorRT 10.3.0", "TensorRT-RTX 1.7.1"])
@pytest.mark.parametrize("engine", ENGINES)
def test_the_python_program_is_for_python_3_6_and_its_own_tensorrt(tmp_path, export, version, engine):
    program = export(recorded_engine(tmp_path, tensorrt=version, **ENGINES[engine]), "python").files[-1]
    text = program.read_text()
    tree = ast.parse(text, feature_version=(3, 6))
    tables = {node.targets[0].id: node.value for node in tree.body if isinstance(node, ast.Assign)}
    outputs = list(ast.literal_eval(tables["OUTPUTS"]))
    assert outputs == [port.name for port in ENGINES[engine]["outputs"]]
    assert ("execute_async_v2" in text, "execute_async_v3" in text) == ("8.2" in version, "8.2" not in version)
    assert ("import tensorrt_rtx as" in text) == ("RTX" in version)
    if importlib.util.find_spec("ruff"):
        subprocess.run([sys.executable, "-m", "ruff", "check", "--isolated", "-n", "--select=F", program], check=True)


@pytest.mark.parametrize("version", ["8.2", "8.5", "10.3", "11.1"])
@pytest.mark.parametrize("engine", ["nine outputs", "everything"])
def test_the_cpp_program_compiles_against_nvidias_headers(tmp_path, export, third_party, version, engine):
    folders = [f"-isystem{third_party(name)}" for name in ("cuda", f"tensorrt-{version}")]
    export(recorded_engine(tmp_path, tensorrt=f"TensorRT {version}.0", **ENGINES[engine]), "cpp")
    command = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", *folders, "-c", "main.cpp"]
    subprocess.run(command, cwd=tmp_path / "out", check=True)


def expected_input(rgb, recipe, width, height, channels):
    """The recipe, followed pixel by pixel."""
    place = recipe.place(rgb.shape[1::-1], (width, height))
    pixels = rgb.astype(float)
    for axis, size in enumerate((place.height, place.width)):
        known = np.arange(rgb.shape[axis])
        wanted = (np.arange(size) + 0.5) * len(known) / size - 0.5
        pixels = np.apply_along_axis(lambda line, at, known: np.interp(at, known, line), axis, pixels, wanted, known)
    result = np.full((height, width, 3), float(recipe.pad))
    for y, x in np.ndindex(height, width):
        if 0 <= y - place.top < place.height and 0 <= x - place.left < place.width:
            result[y, x] = pixels[y - place.top, x - place.left]
    result = result @ [[0.299], [0.587], [0.114]] if channels == 1 else result[..., :: -1 if recipe.bgr else 1]
    result = result * recipe.gain[:channels] + recipe.offset[:channels]
    return (result if recipe.channels_last else result.transpose(2, 0, 1))[None]


def preprocess_in_python(folder, rgb):
    Image.fromarray(rgb).save(folder / "picture.png")
    functions = [
        node for node in ast.parse((folder / "infer.py").read_text()).body if isinstance(node, ast.FunctionDef)
    ]
    program = {"np": np, "cv2": importlib.util.find_spec("cv2") and importlib.import_module("cv2")}
    exec(compile(ast.Module(functions, []), "infer.py", "exec"), program)
    return program["preprocess"](program["read_picture"](str(folder / "picture.png")))


def preprocess_in_cpp(folder, rgb, like):
    kind = "uint8_t" if like.dtype == np.uint8 else "float"
    (folder / "try.cpp").write_text(f"""#include "preprocess.hpp"
        #include <cstdio>
        int main() {{
            uint8_t frame[] = {{{", ".join(map(str, rgb[..., ::-1].flat))}}};
            {kind} input[{like.size}];
            preprocess(frame, {rgb.shape[1]}, {rgb.shape[0]}, input);
            fwrite(input, 1, sizeof input, stdout);
        }}""")
    subprocess.run(["g++", "-std=c++17", "try.cpp"], cwd=folder, check=True)
    return np.frombuffer(subprocess.check_output([folder / "a.out"]), like.dtype).reshape(like.shape)


@pytest.mark.parametrize(
    ("text", "channels"),
    [("imagenet,layout=nchw", 3), ("yolo,order=bgr,layout=nhwc", 3), ("tensorflow,layout=nchw", 1), ("camera", 3)],
)
def test_both_programs_follow_the_recipe(tmp_path, export, text, channels):
    camera = Camera(bgr=False) if text == "camera" else None
    recipe = Recipe(channels_last=True, scale=1.0) if camera else parse_recipe(text)
    rgb = np.random.default_rng(0).integers(0, 256, (17, 41, 3), np.uint8)
    expected = expected_input(rgb, recipe, 24, 20, channels)
    inputs = (spec("x", None, *expected.shape[1:], dtype="uint8" if camera else "float32"),)
    recorded = PRESETS["imagenet"] if camera else recipe
    engine = recorded_engine(tmp_path, inputs=inputs, recipe=recorded, settings={"camera": camera})
    export(engine, "python")
    export(engine, "cpp")
    made = preprocess_in_python(tmp_path / "out", rgb)
    one_level = 1.01 * max(recipe.gain)
    assert made.shape == expected.shape
    np.testing.assert_allclose(made, expected, atol=one_level)
    np.testing.assert_allclose(preprocess_in_cpp(tmp_path / "out", rgb, made), expected, atol=one_level / 2)
