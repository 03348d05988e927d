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


def gpu_times(name: str, folder: Path, python: str) -> None:
    ms = on_gpu(python, engines={kind: folder / f"{kind}.engine" for kind in ("peer", "ours", "quick")})
    changes = [f"{kind} {ms[kind]:.3f} ms ({ms[kind] / ms['peer'] - 1:+.1%})" for kind in ("ours", "quick")]
    print(f"{name}, GPU time: peer {ms['peer']:.3f} ms; {'; '.join(changes)}")


def frame_times(folders: list[Path], python: str, frame: Path) -> None:
    def build(folder: Path) -> None:
        options = "--no-timing", "--camera", "{}x{}".format(*_FRAME)
        verified(folder / "model.onnx", folder / "camera.engine", *options, cache=folder / "cache")

    np.save(frame, np.uint8(make_picture(np.random.default_rng(0), *_FRAME[::-1]) * 255))
    with ThreadPoolExecutor() as pool:
        builds = {folder: pool.submit(build, folder) for folder in folders}
    rows = []
    for folder, built in builds.items():
        built.result()
        engines = {kind: folder / f"{kind}.engine" for kind in ("peer", "camera")}
        rows.append(ms := on_gpu(python, engines=engines, kind=folder.name, frame=frame))
        print(f"{folder.name}, frame to result: " + "; ".join(f"{kind} {ms[kind]:.2f} ms" for kind in ms))
    for peer in ("peer", "peer with a graph", "tuned peer") if rows else ():
        print(f"Geometric mean against the {peer}: {geometric_mean(ms[peer] / ms['ours'] for ms in rows):.2f}x")


def main(names: list[str], root: Path) -> None:
    python = enginesmith("doctor")["toolchain"]["python"]
    for name in names:
        (root / name).mkdir()
        build_times(name, root / name, python)
        gpu_times(name, root / name, python)
    frame_times([root / name for name in names if name != "transformer"], python, root / "frame.npy")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or list(NETWORKS), Path(scratch))
