"""For the full check: ENGINESMITH_CONVERSIONS=200 pytest -s tests/faults/test_leaks.py"""

import gc
import os
import random
import resource
import tempfile
from pathlib import Path

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

from core.errors import Cancelled
from core.results import Conversion
from core.settings import Precision
from tests.window_driver import Driver

CONVERSIONS = int(os.environ.get("ENGINESMITH_CONVERSIONS", 6))
SLACK_BYTES = 8 << 20  # for the allocator and Qt's caches


def test_conversions_in_one_window_leak_nothing(scene, qtbot):
    user, delays, cancelled = Driver(qtbot), random.Random(0), 0
    user.open(scene.model)
    user.page.change_settings(precision=Precision.FP32, timing=False, rebuild=True)
    user.wait_for_job()

    def convert(cancels):
        user.click(user.page.build_button)
        if cancels:
            qtbot.wait(delays.randrange(700))
            if user.page.is_busy:
                user.click(user.page.cancel_button)
        outcome = user.wait_for_job()
        assert isinstance(outcome, Conversion) or (cancels and isinstance(outcome, Cancelled))
        return isinstance(outcome, Cancelled)

    def holdings():
        convert(False)
        scene.wait_until_tidy()
        qtbot.wait(100)
        QApplication.sendPostedEvents(None, QEvent.DeferredDelete)
        gc.collect()
        folders = ("/proc/self/task", "/proc/self/fd", tempfile.gettempdir(), scene.folder)
        counts = [*(len(os.listdir(folder)) for folder in folders), len(user.window.findChildren(QObject))]
        return counts, int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    convert(True)
    counts, memory = holdings()
    for index in range(CONVERSIONS):
        cancelled += convert(cancelled * 3 <= index)  # a Cancel that came too late is made up for
    counts_after, memory_after = holdings()
    print(f"{CONVERSIONS} conversions, {cancelled} cancelled; {memory >> 10:,} KiB, then {memory_after >> 10:,}")
    print(f"threads, open files, temporary files, results, Qt objects: {counts}, then {counts_after}")
    assert cancelled and all(after <= before for before, after in zip(counts, counts_after, strict=True))
    assert memory_after - memory < SLACK_BYTES
