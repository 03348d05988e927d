import contextlib
import dataclasses
import os
import signal
import sys
import time

import pytest

from cli.terminal import ProgressDisplay
from core import pipeline
from core.board.advice import fit_warnings, timing_warnings
from core.board.energy import energy_of
from core.board.facts import Board
from core.board.readings import Energy, Reading
from core.doctor import Health, toolchain_checks
from core.engine.client import probe_toolchain
from core.engine.toolchain import Gpu
from core.events import Note, Stage, StageStarted
from core.runner.board import ROOT_VARIABLE
from core.runner.process import ChildDied
from core.runner.sensors import Sensors
from core.runner.station import Station
from core.runner.steady_load import keep_busy
from core.runner.tegrastats import parse_line
from core.settings import Precision, Settings
from tests import models
from tests.board.jetson import NANO_LINE, make_jetson
from tests.processes import tagged, wait_until

# The used MiB, GPU load, temperature and power in a line from each generation.
LINES = {
    NANO_LINE: (330, 0.37, 27, 4.2),
    "RAM 408/15823MB (lfb 3702x4MB) SWAP 0/7911MB EMC_FREQ 0%@2133 GR3D_FREQ 5%@1377 APE 150 MTS fg 0% bg 0% GPU@28C "
    "PMIC@100C GPU 1000/1155 CPU 385/385 SOC 2502/2502 CV 0/0 VDDRQ 192/192 SYS5V 2692/2692": (408, 0.05, 28, 6.771),
    "01-03-2023 16:07:54 RAM 2257/30536MB GR3D_FREQ 10%@0 GR3D2_FREQ 30%@0 CV0@-256C CPU@41.5C GPU@-256C VDD_GPU_SOC "
    "2000mW/2390mW VIN_SYS_5V0 3500mW/3522mW NC 0mW/0mW VDDQ_VDD2_1V8AO 301mW/301mW": (2257, 0.2, 41.5, 5.5),
    "RAM 2850/7486MB (lfb 33x4MB) GR3D_FREQ 63%@[305] NVDEC0 off cpu@45.8C/49C gpu@46.8C/46.9C "
    "VDD_IN 3582mW/3000mW/9000mW VDD_SOC 1127mW/1127mW/1127mW": (2850, 0.63, 46.8, 3.582),
    "RAM 2888/125772MB GR3D_FREQ @[314,314,314] tj@31.6C VDD_GPU 0mW/0mW VIN 16670mW/8335mW": (2888, None, 31.6, 16.67),
    "RAM 1/2MB": (1, None, None, None),
}
ORIN_GPU = Gpu("Orin", "8.7", 8 << 30, True)


@pytest.fixture
def jetson(tmp_path, monkeypatch):
    root = make_jetson(tmp_path / "root")[ROOT_VARIABLE]
    monkeypatch.setenv(ROOT_VARIABLE, root)
    yield
    wait_until(lambda: not tagged(f"{ROOT_VARIABLE}={root}"), 10)


@pytest.mark.parametrize("line", LINES, ids=range(len(LINES)))
def test_tegrastats_of_every_generation(line):
    found = parse_line(line + "\r\n")
    values = found["memory_used_bytes"] >> 20, found["gpu_load"], found["celsius"], found["watts"]
    assert values == pytest.approx(LINES[line])


def test_a_jetson_is_described_and_warned_about(jetson):
    toolchain = probe_toolchain(Settings(), print)
    assert toolchain.machine_summary.split(" · ") == [
        "NVIDIA Jetson Nano Developer Kit",
        "JetPack 4.6 (Jetson Linux 32.7.1)",
        "5W mode",
        "0 DLA cores",
        "684 MiB of 3.9 GiB free",
    ]
    assert "sudo nvpmodel -m 0" in timing_warnings(toolchain.board)[0].text
    assert "684 MiB free" in fit_warnings(toolchain, Settings(), 100 << 20)[0].text


def test_the_terminal_shows_a_warning_before_the_build_and_leaves_later_ones_to_the_report(capsys):
    with ProgressDisplay(verbose=False) as display:
        for event in (Note("early", True), StageStarted(Stage.BUILD), Note("late", True), StageStarted(Stage.SAVE)):
            display(event)
    assert capsys.readouterr().err.splitlines() == ["early", "Building the engine...", "Saving..."]


def test_what_fits_is_not_warned_about(toolchain):
    orin = dataclasses.replace(toolchain, gpu=ORIN_GPU, board=Board(memory_bytes=8 << 30, free_bytes=5 << 30))
    assert not fit_warnings(orin, Settings(), 100 << 20)
    assert fit_warnings(orin, Settings(), 2 << 30) and fit_warnings(orin, Settings(workspace_mib=6000), 0)


@pytest.mark.parametrize(
    ("modes", "current", "faster"),
    [
        ("15W 25W MAXN_SUPER", "25W", "MAXN_SUPER"),
        ("15W 7W", "15W", None),
        ("MODE_15W_2CORE MODE_10W_4CORE MODE_20W_6CORE", "MODE_10W_4CORE", "MODE_20W_6CORE"),
        ("MAXN MAXQ", "MAXQ", "MAXN"),
        ("MAXN 120W", "MAXN", None),
        ("", None, None),
    ],
)
def test_the_fastest_power_mode_is_known_by_its_name(modes, current, faster):
    board = Board(power_mode=current, power_modes=tuple((mode, mode) for mode in modes.split()))
    assert board.faster_mode == (faster and (faster, faster))


def test_readings_keep_coming_during_a_build(jetson, tmp_path):
    events = []
    layers = "".join(f"a{index + 1} = Conv <pads = [1,1,1,1]> (a{index}, w)\n" for index in range(60))
    model = models.make_model(f"net (float[1,8,8,8] a0) => (float[1,8,8,8] a60) {{ {layers} }}", w=(8, 8, 3, 3))
    pipeline.convert(models.save(model, tmp_path), Settings(Precision.FP32, timing=False), events.append)
    built = next(i for i, event in enumerate(events) if isinstance(event, StageStarted) and event.stage is Stage.BUILD)
    readings = [event for event in events[built:] if isinstance(event, Reading)]
    assert len(readings) > 1 and {(reading.gpu_load, reading.watts) for reading in readings} == {(0.37, 4.2)}
    assert not any(isinstance(event, Reading) for event in events[:built])


def test_readings_keep_coming_from_a_runner_that_stands_still():
    readings = []
    with contextlib.closing(Station(readings.append, "", "")) as station:
        station.launch(sys.executable)
        os.kill(station._child._process.pid, signal.SIGSTOP)
        with pytest.raises(ChildDied):
            station.call("build", {}, None, patience=2)
    assert len(readings) > 1 and all(Reading(**message["reading"]).memory_used_bytes > 0 for message in readings)


def test_energy_is_the_power_under_load_times_the_time_of_a_run(jetson):
    readings = [Reading(time.monotonic(), 1, 2, watts=1000)]  # from before the load
    sensors = Sensors(lambda message: readings.append(Reading(**message["reading"])))
    with contextlib.closing(sensors), sensors.reporting():
        energy = energy_of(readings, **keep_busy(lambda: time.sleep(0.05), lambda: None))
    assert energy.watts == pytest.approx(4.2) and energy.joules >= 4.2 * 0.05
    assert [str(Energy(4.2, joules)) for joules in (2e-5, 0.21, 3)] == [
        f"{amount} at 4.2 W" for amount in ("20 µJ", "210 mJ", "3 J")
    ]


def test_doctor_names_the_traps_of_a_board(jetson, command):
    remedies = {check["name"]: check["remedy"] for check in command("doctor")["checks"]}
    assert "nvpmodel -m 0" in remedies["Power mode"] and "every core" in remedies["CPU"]
    assert "swap" in remedies["Memory"] and not remedies["Board"]


@pytest.mark.parametrize(
    ("facts", "remedy"),
    [
        ({}, None),
        ({"tensorrt": "7.1.3"}, "JetPack 4.6"),
        ({"tensorrt_path": "/home/me/.local/tensorrt/__init__.py"}, "pip uninstall"),
        ({"dla_cores": 0}, "power mode"),
        ({"pycuda_problem": "missing", "host": "orin"}, "--host orin --install-pycuda"),
        ({"numpy_version": "1.19.5"}, "OPENBLAS_CORETYPE"),
        ({"numpy_version": "1.24.4"}, "numpy 1.23"),
    ],
)
def test_doctor_names_the_traps_of_a_toolchain(toolchain, facts, remedy):
    sound = {"tensorrt": "8.5.2.2", "is_rtx": False, "gpu": ORIN_GPU, "dla_cores": 2, "pycuda_problem": ""}
    sound |= {"tensorrt_path": "/usr/lib/python3.8/dist-packages/tensorrt/__init__.py", "numpy_version": "1.23.5"}
    orin = dataclasses.replace(toolchain, board=Board("AGX Orin", soc="tegra234"), **sound | facts)
    found = [check.remedy for check in toolchain_checks(orin) if check.health is not Health.OK]
    assert [remedy in text for text in found] == [True] * bool(remedy)
