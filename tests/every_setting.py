"""Settings in which no field has its default."""

from pathlib import Path

from core.camera.options import Camera
from core.samples.recipe import parse_recipe
from core.settings import Precision, Settings, Task, parse_budget
from core.shapes.ranges import Range, ShapeRequest, fixed

EVERY_SETTING = Settings(
    precision=Precision.INT8,
    shapes=(ShapeRequest("image:0", Range((1, 3), (2, 3), (4, 3))), ShapeRequest("-$(a) b='c'", fixed((7,)))),
    workspace_mib=512,
    optimization_level=0,
    dla_core=0,
    plugins=(Path("/lib/a b.so"), Path("/lib/c.so")),
    cudnn=True,
    repair=False,
    skip=("OP01", "OP02"),
    target="8.2",
    timing=False,
    output=Path("/out/modèle.engine"),
    python="/usr/bin/python3",
    host="jetson@orin",
    cut_inputs=("/stem/Conv:0",),
    cut_outputs=("a", "--b"),
    samples=Path("/data/my pictures"),
    recipe=parse_recipe("imagenet,fit=letterbox,pad=7,order=bgr,layout=nhwc,std=0.25"),
    task=Task.DETECT,
    budget=parse_budget("0.7"),
    camera=Camera((1280, 720), bgr=False, raw=True),
    quick=True,
    rebuild=True,
)
