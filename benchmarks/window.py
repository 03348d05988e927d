"""Times the window, beside its peers, in one run: python -m benchmarks.window [MODEL...]

Each figure is the median of three fresh processes (15 for a launch), and each stall the worst of them. A stall is the
longest gap between the ticks of a 1 ms timer. Set QT_QPA_PLATFORM=xcb to use a real display.
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from core.events import Emit, LogLine, Severity, Stage, StageStarted
from core.folders import ROOT

_LINES = 1_000_000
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
_ONNX_LOAD = "import onnx, sys, time; t = time.perf_counter(); onnx.load(sys.argv[1]); print(time.perf_counter() - t)"


def build_lines() -> Iterator[LogLine]:
    """Shaped like a verbose build: mostly tactics, with a warning now and then."""
    for index in range(_LINES):
        layer = f"/block{index // 4000}/n{index // 40}"
        if index % 5000 == 4999:
            yield LogLine(Severity.WARNING, f"Skipping tactic {index} due to insufficient memory in {layer}")
        elif index % 40 == 0:
            yield LogLine(Severity.VERBOSE, f"--------------- Timing Runner: {layer} (CaskConvolution)")
        elif index % 2:
            yield LogLine(
                Severity.VERBOSE, f"{layer} Set Tactic Name: sm72_xmma_fprop_{index % 97} Tactic: {index:#018x}"
            )
        else:
            yield LogLine(Severity.VERBOSE, f"Tactic: {index * 7919:#018x} Time: {index % 977 / 1e5}")


def stream(emit: Emit) -> None:
    """A job."""
    emit(StageStarted(Stage.BUILD))
    for line in build_lines():
        emit(line)


class Session:
    """The real window, in this process."""

    def __init__(self) -> None:
        from PySide6.QtWidgets import QApplication

        from gui.theme import apply_theme
        from gui.window import MainWindow

        self.app = QApplication([])
        apply_theme()
        self.window = MainWindow()
        self.window.show()
        self.watch(lambda: None, lambda: self.window.context.toolchain or self.window.context.device_problem)

    def watch(self, act: Callable[[], object], is_done: Callable[[], object]) -> tuple[float, float]:
        """The seconds from the action until it is done, and the longest stall."""
        from PySide6.QtCore import QEventLoop, QTimer

        loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]

        def tick() -> None:
            if len(ticks) == 1:
                act()
            elif is_done():
                loop.quit()
            ticks.append(time.perf_counter())

        timer.timeout.connect(tick)
        timer.start(1)
        loop.exec()
        timer.stop()
        return ticks[-1] - ticks[0], max(later - earlier for earlier, later in itertools.pairwise(ticks))

    def idle(self) -> dict[str, Any]:
        status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
        return {"memory": int(status["VmRSS"].split()[0]) * 1024 / 1e6}

    def model(self, path: str) -> dict[str, Any]:
        window = self.window
        tree = self.watch(lambda: window.open_models([Path(path)]), lambda: window.page.outline)
        findings = self.watch(lambda: None, lambda: not window.page.is_busy)
        pane, last = window.page.model_pane, window.page.outline.graph.nodes[-1].label
        return {
            "Tree shown": tree,
            "Findings shown, after that": findings,
            "Search with many matches": self.watch(lambda: pane.search.setText("n"), _after(0.3)),
            "Last node selected and drawn": self.watch(lambda: pane.reveal([last]), lambda: True),
        }

    def live_log(self) -> dict[str, Any]:
        from core.job import Job

        self.window.open_example()
        page = self.window.page
        self.watch(lambda: None, lambda: not page.is_busy)
        pane = page.log_pane
        pane.filter.setCurrentText("Everything")
        job = Job("benchmarks.window:stream")
        steps = {
            "Streamed from a job, all shown": lambda: page.jobs.start(job, lambda outcome: None),
            "Filtered to warnings": lambda: pane.filter.setCurrentText("Warnings"),
            "Searched for text": lambda: (pane.filter.setCurrentText("Everything"), pane.search.setText("fprop_42")),
            "Searched by pattern": lambda: (pane.regex.setChecked(True), pane.search.setText(r"n\d+7 .*fprop_[13]\b")),
            "A runaway pattern refused": lambda: pane.search.setText(r"(.*)*(.*)*!"),
            "Cleared": pane.clear,
        }
        return {name: self.watch(act, lambda: not (page.is_busy or pane.model.is_busy)) for name, act in steps.items()}

    def log_file(self, path: str) -> dict[str, Any]:
        from gui.pages.log_page import LogPage

        page = LogPage(self.window.context, Path(path))
        return {"Read from a file": self.watch(lambda: self.window.show_page(page), lambda: not page.is_reading)}


def _after(seconds: float) -> Callable[[], bool]:
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() > end


def _thrice(*arguments: object) -> list[Any]:
    command = [sys.executable, *map(str, arguments)]
    return [json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout) for _ in range(3)]


def _launch(script: str) -> float:
    time.sleep(0.3)  # for the children of the one before to end
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def _measure(*arguments: object) -> list[Any]:
    return _thrice("-m", "benchmarks.window", "--session", *arguments)


def _print_rows(subject: str, runs: list[dict[str, Any]]) -> None:
    for name in runs[0]:
        seconds, stall = statistics.median(run[name][0] for run in runs), max(run[name][1] for run in runs)
        print(f"| {subject} | {name} | {seconds:.2f} s | {stall * 1000:.0f} ms |", flush=True)


def report(models: list[Path], folder: Path) -> None:
    from benchmarks.speed import chain

    launches = [[_launch(script) for script in (_BARE_WINDOW, _OUR_WINDOW)] for _ in range(15)]
    bare, ours = map(statistics.median, zip(*launches, strict=True))
    print(f"Window shown in {ours:.3f} s; a bare PySide6 window in {bare:.3f} s ({ours / bare:.2f}x as long).")
    print(f"The idle window holds {statistics.median(run['memory'] for run in _measure('idle')):.0f} MB.\n")
    print("| Subject | Step | Time | Longest stall |\n" + "|---" * 4 + "|")
    for model in [*models, chain(100_000, folder)]:
        print(f"| {model.stem} | `onnx.load` alone | {statistics.median(_thrice('-c', _ONNX_LOAD, model)):.2f} s | |")
        _print_rows(model.stem, _measure("model", model))
    _print_rows(f"{_LINES:,} lines", _measure("live_log"))
    with (log := folder / "build.log").open("w") as file:
        for index, line in enumerate(build_lines()):
            clock = time.strftime("%H:%M:%S", time.gmtime(index // 500))
            file.write(f"[01/02/2027-{clock}] [TRT] [{line.severity.name[0]}] {line.text}\n")
    _print_rows(f"{_LINES:,} lines", _measure("log_file", log))
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--session"]:
        sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))  # Qt would print it and go on
        session = Session()
        print(json.dumps(getattr(session, sys.argv[2])(*sys.argv[3:])), flush=True)
        session.window.stop_jobs()
        os._exit(0)
    with tempfile.TemporaryDirectory() as scratch:
        for variable in ("TMPDIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
            os.environ[variable] = scratch  # the timed windows exit without tidying up, and are not the user's
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        report([Path(given).absolute() for given in sys.argv[1:]], Path(scratch))
