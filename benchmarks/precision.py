"""`--precision best` at batch 32, and an FP16 rescue, beside Polygraphy's FP16 engines.

    python -m benchmarks.precision --samples FOLDER MODEL...

Each model is a trained classifier with an input `images` of N x 3 x 224 x 224. Polygraphy builds from Enginesmith's
timing cache and with its flags, so both choose among the same measurements.
It must be installed in the Python that has TensorRT.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import onnx

from benchmarks.networks import classifier
from benchmarks.tools import enginesmith, geometric_mean, on_gpu, peer_fp16, verified
from core.folders import cache_folder
from core.runner.timing_cache import DIGEST_BYTES

_SHAPE = (32, 3, 224, 224)


def build_both(model: Path, folder: Path, python: str, ours: list[object], peers: list[object]) -> dict[str, Any]:
    record = verified(model, folder / f"{model.stem}.engine", "--rebuild", *ours)
    newest = max((cache_folder() / "timings").glob("*.timings"), key=lambda path: path.stat().st_mtime)
    (timings := folder / f"{model.stem}.timings").write_bytes(newest.read_bytes()[DIGEST_BYTES:])
    peer_fp16(python, "convert", model, folder / f"{model.stem}.peer", "--load-timing-cache", timings, "--tf32", *peers)
    return record


def main(models: list[Path], samples: Path, jobs: int, folder: Path) -> None:
    python, overflowing = enginesmith("doctor")["toolchain"]["python"], classifier(overflows=True)
    onnx.save(overflowing, rescued := folder / "overflowing.onnx")
    best = ["--precision", "best", "--samples", samples, "--shape", "images=" + "x".join(map(str, _SHAPE))]
    shapes = [word for point in ("min", "opt", "max") for word in (f"--trt-{point}-shapes", f"images:{list(_SHAPE)}")]
    with ThreadPoolExecutor(jobs) as pool:
        builds = {model: pool.submit(build_both, model, folder, python, best, shapes) for model in models}
        builds[rescued] = pool.submit(build_both, rescued, folder, python, ["--no-timing"], ["--refittable"])
    gains = {}
    for model, build in builds.items():
        if build.exception():
            print(build.exception())
            continue
        record, engines = build.result(), {kind: folder / f"{model.stem}.{kind}" for kind in ("peer", "engine")}
        ms = on_gpu(python, engines=engines)
        gains[model] = ms["peer"] / ms["engine"]
        print(
            f"{model.stem}: {record['precision']} {ms['engine']:.3f} ms, peer {ms['peer']:.3f} ms, {gains[model]:.2f}x"
        )
        print("  " + "\n  ".join([record["verdict"]["agreement"], *(note["text"] for note in record["notes"])]))
        for item in record["candidates"]:
            print(f"  {item['precision']}: {item['status']}, {item['median_ms'] or 0:.3f} ms. {item['accuracy']}")
    peer = enginesmith("verify", folder / "overflowing.peer", "--model", rescued)
    print(f"The peer's engine for the overflowing model: {peer['verdict']['reason']}")
    if models and set(models) <= set(gains):
        print(f"best, geometric mean: {geometric_mean(gains[model] for model in models):.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--samples", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1, help="builds at once; engines are compared after all are done")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.models, arguments.samples, arguments.jobs, Path(scratch))
