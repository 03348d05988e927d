"""Times what needs no GPU, beside its peer, in one run: python -m benchmarks.speed [MODEL...]

Each figure is the median of three whole processes. Polygraphy must be installed in this Python.
"""

import os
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
_BARE_WINDOW = """
import os
from PySide6.QtWidgets import QApplication, QMainWindow
app = QApplication([]); window = QMainWindow(); window.resize(1280, 720); window.show(); app.processEvents()
os._exit(0)
"""
_OUR_WINDOW = """
import os, sys
from PySide6.QtWidgets import QApplication
import main
QApplication.exec = lambda app: (app.processEvents(), os._exit(0))
main.main([])
"""
# Prints the seconds until the tree shows and until the findings do, and the longest stall of the event loop.
_DROP = """
import os, sys, time
from pathlib import Path
from PySide6.QtWidgets import QApplication
from gui.theme import apply_theme
from gui.window import MainWindow
app = QApplication([]); apply_theme(); window = MainWindow(); window.show()
while not window.toolchain: app.processEvents(); time.sleep(0.005)
start = last = time.perf_counter(); stall = 0; tree = None
window.open_models([Path(sys.argv[1])])
while window.workspace.is_busy:
    app.processEvents(); time.sleep(0.002)
    now = time.perf_counter(); stall, last = max(stall, now - last), now
    tree = tree or (window.workspace.outline and now - start)
print(tree, last - start, stall); window.stop_jobs(); sys.stdout.flush(); os._exit(0)
"""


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
    bare, ours = (seconds([sys.executable, "-c", script]) for script in (_BARE_WINDOW, _OUR_WINDOW))
    print(f"Window shown in {ours:.2f} s; a bare PySide6 window in {bare:.2f} s ({ours / bare:.1f}x as long).\n")
    print("| Model | check | Polygraphy sanitize | Ratio | Window: tree | Window: findings | Longest stall |")
    print("|---" * 7 + "|")
    for model in [*models, *(chain(10**power, folder) for power in (3, 4, 5))]:
        check = seconds([*_MAIN, "check", str(model), "--target", "8.5"])
        peer = seconds(sanitize_command(model, folder / "sanitized.onnx"))
        dropped = subprocess.run([sys.executable, "-c", _DROP, str(model)], cwd=ROOT, capture_output=True, check=True)
        tree, findings, stall = map(float, dropped.stdout.split())
        window = f"{tree:.2f} s | {findings:.2f} s | {stall * 1000:.0f} ms"
        print(f"| {model.stem} | {check:.2f} s | {peer:.2f} s | {peer / check:.1f}x | {window} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = scratch  # the timed windows exit without tidying up
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        report([Path(given).absolute() for given in sys.argv[1:]], Path(scratch))
