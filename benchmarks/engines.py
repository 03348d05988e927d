"""Build, rebuild and frame times beside Polygraphy's, in one run: python -m benchmarks.engines [NETWORK...]

It needs a GPU that nothing else uses, and Polygraphy, ONNX Runtime and OpenCV in the Python that has TensorRT.
"""

import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from benchmarks.networks import NETWORKS
from benchmarks.tools import enginesmith, geometric_mean, on_gpu, peer_fp16, verified
from core.verify.pictures import make_picture

_FRAME = (1280, 720)
_RETRAININGS = 3


def build_times(name: str, folder: Path, python: str) -> None:
    model, timings = folder / "model.onnx", folder / "peer.timings"
    retrained = [folder / f"retrained {count}.onnx" for count in range(_RETRAININGS * (name != "transformer"))]
    for seed, path in enumerate((model, *retrained)):
        onnx.save(NETWORKS[name](seed), path)

    def ours(source: Path, engine: str, cache: str, *options: str) -> float:
        record = verified(source, folder / f"{engine}.engine", "--no-timing", *options, cache=folder / cache)
        assert record["precision"] == "fp16"
        return record["seconds"]

    peer = peer_fp16(python, "run", model, folder / "peer.engine", "--save-timing-cache", timings)
    cold, quick = ours(model, "ours", "cache"), ours(model, "quick", "quick cache", "--quick")
    figures = [f"{kind} {took:.1f} s ({peer / took:.2f}x)" for kind, took in (("ours", cold), ("Quick", quick))]
    print(f"{name}, cold: peer {peer:.1f} s; {'; '.join(figures)}")
    if retrained:
        warm = peer_fp16(python, "run", retrained[0], folder / "warm.engine", "--load-timing-cache", timings)
        again = statistics.median(ours(path, "again", "cache") for path in retrained)
        same = ours(retrained[-1], "again", "cache")
        print(
            f"{name}, retrained: ours {again:.1f} s ({peer / again:.1f}x the cold peer); "
            f"peer with its cache {warm:.1f} s ({warm / again:.1f}x); ours unchanged {same:.1f} s"
        )


def run_times(name: str, folder: Path, python: str, frame: Path) -> dict[str, float]:
    engines = {kind: folder / f"{kind}.engine" for kind in ("peer", "ours", "quick")}
    camera = folder / "camera.engine"
    ms = on_gpu(python, engines=engines, kind=name, camera=camera if camera.exists() else "", frame=frame)
    changes = [f"{kind} {ms[kind]:.3f} ms ({ms[kind] / ms['peer'] - 1:+.1%})" for kind in ("ours", "quick")]
    print(f"{name}, GPU time: peer {ms['peer']:.3f} ms; {'; '.join(changes)}")
    if camera.exists():
        print(f"{name}, frame to result: " + "; ".join(f"{kind} {ms[kind]:.2f} ms" for kind in ms if "frame" in kind))
    return ms


def main(names: list[str], root: Path) -> None:
    python, frame = enginesmith("doctor")["toolchain"]["python"], root / "frame.npy"
    np.save(frame, np.uint8(make_picture(np.random.default_rng(0), *_FRAME[::-1]) * 255))
    for name in names:
        (root / name).mkdir()
        build_times(name, root / name, python)

    def build_camera(folder: Path) -> None:
        size = "{}x{}".format(*_FRAME)
        verified(
            folder / "model.onnx", folder / "camera.engine", "--no-timing", "--camera", size, cache=folder / "cache"
        )

    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(build_camera, root / name) for name in names if name != "transformer"]
    framed = [ms for name in names if "our frame" in (ms := run_times(name, root / name, python, frame))]
    for peer in ("peer frame", "peer frame, graph") if framed else ():
        print(f"Geometric mean against the {peer}: {geometric_mean(ms[peer] / ms['our frame'] for ms in framed):.1f}x")
    for build in builds:
        build.result()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or list(NETWORKS), Path(scratch))
