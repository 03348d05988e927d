import os
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest

from core.folders import ROOT
from core.tensorflow.safety import unsafe_layers
from tests import models

MAIN = [sys.executable, ROOT / "main.py"]


def text_of(*arguments):
    done = subprocess.run([*MAIN, *arguments], capture_output=True, text=True)
    return done.stdout + done.stderr


def test_convert_then_inspect(command, tmp_path):
    path = models.save(models.convnet(), tmp_path)
    result = command("convert", path.name, "--precision=FP32", "--shape", "image=2x3x16x16", cwd=tmp_path)["results"][0]
    assert command("inspect", result["engine"])["engine"]["record"] == result["record"]
    assert command("inspect", path)["model"]["operators"] == {"Conv": 1, "Relu": 1, "GlobalAveragePool": 1}
    assert "2x3x16x16" in text_of("inspect", result["engine"])


def test_with_no_gpu_verify_and_profile_say_what_is_missing(command, tmp_path, no_gpu):
    engine = command("convert", models.save(models.convnet(), tmp_path))["results"][0]["engine"]
    for name in ("verify", "profile"):
        document = command(name, engine)
        assert document["exit_code"] == 4 and "No NVIDIA GPU" in document["error"]["cause"]
    assert {check["name"]: check["health"] for check in command("doctor")["checks"]}["GPU"] == "limited"


def test_one_bad_model_does_not_stop_the_others(command, tmp_path):
    (tmp_path / "empty.onnx").touch()
    good = models.save(models.convnet(), tmp_path)
    document = command("convert", tmp_path / "empty.onnx", good, "-o", tmp_path / "out", "--precision", "fp32")
    assert [result["exit_code"] for result in document["results"]] == [1, 0]
    assert (tmp_path / "out" / "model.engine").is_file()


@pytest.mark.parametrize(
    "options",
    [["--shape", "image=big"], ["--precision", "fp7"], ["--target", "5.0"], ["--skip", "XX99"], ["--nonsense"]],
)
def test_wrong_usage(command, tmp_path, options):
    assert command("convert", models.save(models.convnet(), tmp_path), *options)["exit_code"] == 2


def test_a_parser_error_is_shown_with_its_node(command, tmp_path):
    error = command("convert", models.save(models.custom_operator_model(), tmp_path), "--no-repair")["error"]
    assert "'decoder'" in error["cause"] and error["nodes"] == ["decoder"] and "--plugin" in error["next_step"]


def test_check_writes_nothing_and_skip_leaves_a_repair_out(command, tmp_path):
    path = models.save(models.single("Det", ["float[3,2,2]"]), tmp_path)
    for options, action, code in (((), "repaired", 0), (("--skip", "op25"), "skipped", 1)):
        document = command("check", path, *options)
        assert [found["action"] for found in document["diagnosis"]["findings"]] == [action]
        assert document["exit_code"] == code
    assert list(tmp_path.iterdir()) == [path]


def test_fix_for_an_old_jetpack_gives_a_file_and_its_trtexec_line(command, tmp_path):
    model = models.single("LayerNormalization", ["float[N,8]", np.ones(8, np.float32)], opset=17)
    model.graph.input[0].name = model.graph.node[0].input[0] = "a $b:0"
    fixed = command("fix", models.save(model, tmp_path), "--target", "jetpack-4.5", "-o", tmp_path / "old; model.onnx")
    saved = onnx.load(fixed["model"])
    assert (saved.ir_version, saved.opset_import[0].version) == (6, 11)
    assert {"--onnx=old; model.onnx", "--explicitBatch", "--maxShapes='a $b:0':4x8"} <= set(
        shlex.split(fixed["trtexec"])
    )


def test_names_reach_the_terminal_as_text(tmp_path):
    model = models.convnet()
    model.graph.input[0].name = model.graph.node[0].input[0] = "[red]a\x1b[2J"
    said = text_of("inspect", models.save(model, tmp_path))
    assert "[red]a" in said and "\x1b" not in said


def test_a_tensorflow_file_offers_the_install(command, tmp_path):
    (tmp_path / "frozen.pb").write_bytes(b"\x0a\x02\x0a\x00")
    document = command("convert", tmp_path / "frozen.pb")
    assert document["exit_code"] == 4 and "--install-tensorflow" in document["error"]["next_step"]


def test_keras_layers_that_carry_code_are_found():
    def layer(name, **config):
        return {"class_name": name, "config": config}

    safe = [layer("Dense"), layer("TFOpLambda", function="math.add")]
    unsafe = [layer("Lambda"), layer("TFOpLambda", function="io.write_file"), layer("Own") | {"module": "os"}]
    assert list(unsafe_layers(layer("Functional", layers=safe + unsafe))) == ["Lambda", "tf.io.write_file", "Own"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_exits_with_130(tmp_path, number):
    def allow_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    argv = [*MAIN, "convert", models.save(models.slow_model(), tmp_path)]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, preexec_fn=allow_interrupts) as process:
        while "Choosing shapes" not in process.stderr.readline():
            assert process.poll() is None
        time.sleep(0.3)
        process.send_signal(number)
        assert (process.stderr.read().strip(), process.wait(5)) == ("Cancelled.", 130)


def test_with_no_display_the_window_says_so():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    done = subprocess.run(
        MAIN, env={k: v for k, v in os.environ.items() if k not in hidden}, capture_output=True, text=True
    )
    assert done.returncode == 4 and "no display" in done.stderr
