"""Times what needs no GPU, beside its peer, in one run: python -m benchmarks.speed [MODEL...]

Each figure is the median of three whole processes. Polygraphy must be installed in this Python.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx
from onnx import helper

from benchmarks.corpus import sanitize_command
from core.folders import ROOT

_MAIN = [sys.executable, str(ROOT / "main.py")]


def seconds(command: list[str]) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run(command, cwd=ROOT, capture_output=True, check=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def chain(length: int, folder: Path) -> Path:
    """One node in forty is a Mish, which TensorRT 8.5 lacks."""
    names = ["Mish" if index % 40 == 0 else ("Neg", "Tanh")[index % 2] for index in range(length)]
    nodes = [helper.make_node(name, [f"t{i}"], [f"t{i + 1}"], f"/block{i // 100}/n{i}") for i, name in enumerate(names)]
    first, last = (
        [helper.make_tensor_value_info(f"t{index}", onnx.TensorProto.FLOAT, [1, 8])] for index in (0, length)
    )
    path = folder / f"chain_{length}.onnx"
    onnx.save(
        helper.make_model(
            helper.make_graph(nodes, "chain", first, last), opset_imports=[helper.make_opsetid("", 18)], ir_version=8
        ),
        path,
    )
    return path


def report(models: list[Path], folder: Path) -> None:
    print("| Model | check | Polygraphy sanitize | Ratio |")
    print("|---" * 4 + "|")
    for model in [*models, *(chain(10**power, folder) for power in (3, 4, 5))]:
        check = seconds([*_MAIN, "check", str(model), "--target", "8.5"])
        peer = seconds(sanitize_command(model, folder / "sanitized.onnx"))
        print(f"| {model.stem} | {check:.2f} s | {peer:.2f} s | {peer / check:.1f}x |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report([Path(given).absolute() for given in sys.argv[1:]], Path(scratch))
