"""Times what needs no GPU, beside its peer, in one run: python -m benchmarks.speed [MODEL...]

Each figure is the median of three whole processes. Polygraphy and sympy must be installed in this Python.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from benchmarks.corpus import sanitize_command
from benchmarks.networks import _Net, classifier
from benchmarks.tools import enginesmith
from core.folders import EXAMPLE_MODEL, ROOT

_CHECK = [sys.executable, str(ROOT / "main.py"), "check"]
_TARGET = ["--target", "8.5"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the resident memory of all its processes together

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def costs(*commands: list[str]) -> list[Cost]:
    """The commands take turns, so that a busy spell hits them alike. Each run starts with an empty cache."""
    rounds = [[_cost(command) for command in commands] for _ in range(3)]
    return [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def _cost(command: list[str]) -> Cost:
    with tempfile.TemporaryDirectory() as cache:
        environment, peak, started = os.environ | {"XDG_CACHE_HOME": cache}, 0, time.perf_counter()
        with subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            while process.poll() is None:
                peak = max(peak, _resident_bytes(process.pid))
                time.sleep(0.01)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return Cost(time.perf_counter() - started, peak / 1e6)


def _resident_bytes(pid: int) -> int:
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:  # it has just ended
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(_resident_bytes(int(child)) for child in children.split())


def chain(length: int, folder: Path) -> Path:
    """One node in forty is a Mish, which TensorRT 8.5 lacks."""
    names = ["Mish" if index % 40 == 0 else ("Neg", "Tanh")[index % 2] for index in range(length)]
    nodes = [helper.make_node(name, [f"t{i}"], [f"t{i + 1}"], f"/block{i // 100}/n{i}") for i, name in enumerate(names)]
    first, last = ([helper.make_tensor_value_info(f"t{index}", TensorProto.FLOAT, [1, 8])] for index in (0, length))
    graph = helper.make_graph(nodes, "chain", first, last)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    onnx.save(model, path := folder / f"chain_{length}.onnx")
    return path


def large_encoder(folder: Path) -> Path:
    """BERT-large with 18 of its 24 layers, which makes 1 GB, and with an open batch and length."""
    net, width = _Net(0), 1024

    def dense(x: str, inputs: int = width, outputs: int = width) -> str:
        product = net.op("MatMul", x, net.noise(inputs, outputs, spread=inputs**-0.5))
        return net.op("Add", product, net.noise(outputs, spread=0.05))

    def normalised(x: str) -> str:
        centred = net.op("Sub", x, net.op("ReduceMean", x, axes=[-1]))
        variance = net.op("ReduceMean", net.op("Pow", centred, 2.0), axes=[-1])
        unit = net.op("Div", centred, net.op("Sqrt", net.op("Add", variance, 1e-12)))
        return net.op("Add", net.op("Mul", unit, 1 + net.noise(width, spread=0.1)), net.noise(width, spread=0.1))

    def size(x: str, axis: int) -> str:
        return net.op("Unsqueeze", net.op("Gather", net.op("Shape", x), np.int64(axis)), [0])

    def reshaped(x: str, *tail: int) -> str:
        return net.op("Reshape", x, net.op("Concat", size(x, 0), size(x, 1), tail, axis=0))

    def heads(x: str, *order: int) -> str:
        return net.op("Transpose", reshaped(dense(x), 16, 64), perm=order)

    positions = net.op("Slice", np.arange(512)[None], [0], size("input_ids", 1), [1])
    words = net.op("Gather", net.noise(30522, width, spread=1), "input_ids")
    x = normalised(net.op("Add", words, net.op("Gather", net.noise(512, width, spread=1), positions)))
    mask = net.op("Cast", net.op("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.FLOAT)
    mask = net.op("Mul", net.op("Sub", 1.0, mask), -10000.0)
    for _ in range(18):
        scores = net.op("Div", net.op("MatMul", heads(x, 0, 2, 1, 3), heads(x, 0, 2, 3, 1)), 8.0)
        mixed = net.op("MatMul", net.op("Softmax", net.op("Add", scores, mask), axis=3), heads(x, 0, 2, 1, 3))
        x = normalised(net.op("Add", x, dense(reshaped(net.op("Transpose", mixed, perm=[0, 2, 1, 3]), width))))
        wide = dense(x, width, 4 * width)
        gate = net.op("Mul", net.op("Add", net.op("Erf", net.op("Div", wide, 2**0.5)), 1.0), 0.5)
        x = normalised(net.op("Add", x, dense(net.op("Mul", wide, gate), 4 * width, width)))
    tokens, attention = (
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "sequence"])
        for name in ("input_ids", "attention_mask")
    )
    model = net.model(tokens, x, "hidden", [-1, -1, width])
    model.graph.input.append(attention)
    onnx.save(model, path := folder / "encoder_1gb.onnx")
    return path


def check_rows(models: list[Path], folder: Path) -> Iterator[str]:
    yield "| Model | Polygraphy sanitize | check | Ratio | check --target 8.5 | Ratio |\n" + "|---" * 6 + "|"
    for model in models:
        check = [*_CHECK, str(model)]
        peer, *ours = costs(sanitize_command(model, folder / "sanitized.onnx"), check, check + _TARGET)
        yield f"| {model.stem} | {peer} |" + "".join(f" {cost} | {peer.seconds / cost.seconds:.1f}x |" for cost in ours)


def repair_rows(folder: Path) -> Iterator[str]:
    """A chain of one node gives the fixed cost."""
    yield "| Nodes | check --target 8.5 | For each further node |\n" + "|---" * 3 + "|"
    lengths = (1, 1000, 10_000, 100_000)
    fixed, *others = costs(*([*_CHECK, str(chain(length, folder)), *_TARGET] for length in lengths))
    for length, cost in zip(lengths[1:], others, strict=True):
        yield f"| {length:,} | {cost} | {(cost.seconds - fixed.seconds) / length * 1e6:.0f} µs |"


def reuse_rows(models: list[Path], folder: Path) -> Iterator[str]:
    yield "| Model | convert | Again, unchanged |\n" + "|---" * 3 + "|"
    for model in models:
        first, *again = (
            enginesmith("convert", model, "-o", folder / "reused.engine", cache=folder / "cache") for _ in range(4)
        )
        if first["error"]:
            raise RuntimeError(f"{model.name}: {first['error']}")
        yield f"| {model.stem} | {first['seconds']:.2f} s | {statistics.median(r['seconds'] for r in again):.2f} s |"


def report(models: list[Path], folder: Path) -> None:
    onnx.save(classifier(), resnet := folder / "resnet18.onnx")
    checks, reuses = [*models, large_encoder(folder)], [EXAMPLE_MODEL, resnet, *models]
    for rows in (check_rows(checks, folder), repair_rows(folder), reuse_rows(reuses, folder)):
        for row in itertools.chain(rows, [f"Load average: {os.getloadavg()[0]:.1f}\n"]):
            print(row, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report([Path(given).absolute() for given in sys.argv[1:]], Path(scratch))
