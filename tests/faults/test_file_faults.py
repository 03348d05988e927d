import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from core import pipeline
from core.destinations import default_engine_path, engine_paths
from core.errors import Refused
from core.events import Stage, StageStarted
from core.folders import ROOT, cache_folder
from core.model.load import load_model
from core.record import file_sha256, read_record
from tests import models
from tests.core.test_bad_input import external

OPTIONS = ("--precision", "fp32", "--no-timing", "--rebuild")
KILL_AT = """import os, sys, main
def watch(event, given, seen=[]):
    if event == sys.argv[1] and str(given[0]).endswith(".partial"):
        seen.append(given[0])
        if len(seen) == int(sys.argv[2]):
            os.kill(os.getpid(), 9)
sys.addaudithook(watch)
main.main(sys.argv[3:])"""


@pytest.mark.parametrize(
    ("event", "nth", "is_saved"), [("open", 2, False), ("os.rename", 1, True), ("os.rename", 2, True)]
)
def test_a_kill_in_mid_save_leaves_the_old_pair_or_the_new(scene, event, nth, is_saved):
    argv = [sys.executable, "-c", KILL_AT, event, str(nth), "convert", scene.model, *OPTIONS, "--workspace", "77"]
    assert subprocess.run(argv, cwd=ROOT).returncode == -signal.SIGKILL
    scene.wait_until_tidy()
    assert scene.files().keys() == scene.before.keys()
    assert (read_record(scene.engine).workspace_bytes == 77 << 20) == is_saved


@pytest.mark.parametrize(
    ("spoil", "code", "said"),
    [
        ("! cat /dev/zero > $1/filler", 4, "No space left"),
        ("mount -o remount,bind,ro $1", 2, "Nothing can be written"),
    ],
    ids=["full", "read-only"],
)
def test_a_full_or_read_only_disk(scene, tmp_path_factory, spoil, code, said):
    """On a small disk in a mount namespace of the test's own."""
    disk, after = tmp_path_factory.mktemp("disk"), tmp_path_factory.mktemp("after")
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*mount, "mount -t tmpfs none $0", disk], capture_output=True).returncode:
        pytest.skip("this user cannot mount a disk")
    script = f"""mount -t tmpfs -o size=8m none $1 && cp $2/* $1 && {spoil}
        "$4" "$5" convert $1/model.onnx {" ".join(OPTIONS)}; code=$?; cp -r $1/. $3; rm -f $3/filler; exit $code"""
    done = subprocess.run(
        [*mount, script, "sh", disk, scene.folder, after, sys.executable, ROOT / "main.py"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == code and said in done.stderr.partition("Reading the model")[2]
    assert {path.name: path.read_bytes() for path in after.iterdir()} == scene.before


@pytest.mark.parametrize("task", ["convert", "fix"])
def test_the_output_is_never_the_input_by_any_name(command, tmp_path, task):
    path, weights = external(tmp_path), tmp_path / "weights.bin"
    (tmp_path / "link.engine").symlink_to(path)
    os.link(path, tmp_path / "twin.engine")
    before = file_sha256(path), file_sha256(weights)
    for output in (path, weights, tmp_path / "link.engine", tmp_path / "twin.engine"):
        document = command(task, path, "-o", output)
        assert document["exit_code"] == 2 and "part of the model itself" in document["error"]["cause"]
    assert (file_sha256(path), file_sha256(weights)) == before


def test_two_models_with_one_name_never_share_an_engine(scene, command, tmp_path_factory):
    other = models.save(models.token_model(), tmp_path_factory.mktemp("other"))
    document = command("convert", scene.model, other, "-o", f"{other.parent}/out/")
    assert document["exit_code"] == 2 and "both be saved as" in document["error"]["cause"]
    assert default_engine_path(scene.model) == scene.engine
    assert default_engine_path(other, scene.folder).name == "model-2.engine"
    assert default_engine_path(shutil.copy(other, scene.model.with_suffix(".pb"))).name == "model-2.engine"
    copy = shutil.copytree(scene.folder, other.parent / "copy")
    assert default_engine_path(copy / "model.onnx") == copy / "model.engine"


def test_each_host_has_its_own_engine_name(tmp_path):
    def names(destination):
        return [path.name for path in engine_paths([tmp_path / "a.onnx"], destination, ["nano", "ssh://me@tx2:22"])]

    assert names(None) == names(f"{tmp_path}/out") == ["a.nano.engine", "a.ssh-me@tx2-22.engine"]
    assert names(f"{tmp_path}/b.plan") == ["b.nano.plan", "b.ssh-me@tx2-22.plan"]


@pytest.mark.parametrize(("spoil", "said"), [(os.remove, "removed"), (lambda path: path.write_text("new"), "changed")])
def test_a_model_that_changes_or_vanishes_in_mid_job(scene, tmp_path_factory, workbench, spoil, said):
    path = external(tmp_path_factory.mktemp("model"))
    source, digest = load_model(path), file_sha256(path)
    assert not source.watch.notes()

    def spoil_once_read(event):
        if isinstance(event, StageStarted) and event.stage is Stage.SHAPES:
            for file in (path, *source.weight_files):
                spoil(file)

    assert pipeline.convert(path, scene.settings, spoil_once_read).record.model.sha256 == digest
    assert [note.text.split()[:3] for note in source.watch.notes()] == [
        [name, "was", said] for name in ("model.onnx", "weights.bin")
    ]
    with pytest.raises(Refused, match=r"weights\.bin was changed or removed while it was being read"):
        workbench.adopt(source)


def test_a_cache_that_is_corrupt_or_not_a_folder(scene, command, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    assert command("convert", scene.model, *OPTIONS)["exit_code"] == 0
    for path in filter(os.path.isfile, cache_folder().rglob("*")):
        path.write_bytes(path.read_bytes()[::-2])
    assert command("convert", scene.model, *OPTIONS[:-1])["exit_code"] == 0
    shutil.rmtree(cache_folder(), ignore_errors=True)
    cache_folder().write_text("a file")
    assert command("convert", scene.model, *OPTIONS[:-1])["exit_code"] == 0
    assert [check["health"] for check in command("doctor")["checks"] if check["name"] == "Cache"] == ["limited"]


def test_instances_that_save_one_engine_leave_a_matching_pair(scene, command):
    with ThreadPoolExecutor() as pool:
        documents = pool.map(lambda mib: command("convert", scene.model, *OPTIONS, "--workspace", mib), (64, 65, 66))
        assert [document["exit_code"] for document in documents] == [0, 0, 0]
    assert scene.files().keys() == scene.before.keys()
    assert read_record(scene.engine).workspace_bytes >> 20 in (64, 65, 66)
