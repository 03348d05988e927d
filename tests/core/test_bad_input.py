import pickle
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refused
from core.model.load import load_model
from tests import models

WHOLE = models.convnet().SerializeToString()


def external(folder):
    model = models.make_model("net (float[1,200] x) => (float[1,200] y) { y = MatMul(x, w) }", w=(200, 200))
    return models.save(model, folder, save_as_external_data=True, location="weights.bin")


@pytest.mark.parametrize(
    ("content", "cause", "next_step"),
    [
        (b"", "empty", "again"),
        (WHOLE[: len(WHOLE) // 2], "truncated", "again"),
        (WHOLE[:-6], "truncated", "again"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS", "git lfs pull"),
        (b"\xef\xbb\xbfversion https://git-lfs.github.com/spec/v1\r\n", "Git LFS", "git lfs pull"),
        (b"\r\n<!DOCTYPE html><html></html>", "web page", "Download"),
        (pickle.dumps({"state_dict": {}}, 2), "PyTorch", "torch.onnx.export"),
        (b"ftrt" + bytes(40), "TensorRT engine", "built from"),
        (b"just some words", "not an ONNX model", "Export"),
    ],
)
def test_what_is_not_a_model_is_named(tmp_path, content, cause, next_step):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(Refused) as refusal:
        load_model(tmp_path / "model.onnx")
    assert cause in refusal.value.cause and next_step in refusal.value.next_step


def test_a_pytorch_checkpoint_and_a_uff_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "best.pt", "w") as archive:
        archive.writestr("best/data.pkl", b"")
    (tmp_path / "old.UFF").write_bytes(b"\x08\x01")
    for name, said in (("best.pt", "PyTorch checkpoint"), ("old.UFF", r"\.pb file")):
        with pytest.raises(Refused, match=said):
            load_model(tmp_path / name)


def test_a_tensor_that_nothing_produces(tmp_path):
    model = models.make_model("net (float[2] x) => (float[2] y) { [adder] y = Add(x, ghost) }")
    with pytest.raises(Refused, match="'adder' reads the tensor 'ghost'") as refusal:
        load_model(models.save(model, tmp_path))
    assert refusal.value.nodes == ("adder",)


def test_external_weights_are_found_from_any_working_directory(command, tmp_path):
    (folder := tmp_path / "mes modèles").mkdir()
    record = command("convert", external(folder), "--precision", "fp32", cwd="/")["results"][0]["record"]
    assert record["model"]["weights_sha256"]


def test_missing_short_and_escaping_weights(tmp_path):
    (folder := tmp_path / "model").mkdir()
    path, weights = external(folder), folder / "weights.bin"
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(Refused, match=r"weights\.bin is truncated"):
        load_model(path)
    weights.rename(tmp_path / "secret")
    with pytest.raises(Refused, match=r"weights\.bin, which is missing"):
        load_model(path)
    weights.symlink_to(tmp_path / "secret")
    with pytest.raises(Refused, match="outside"):
        load_model(path)
    path.write_bytes(path.read_bytes().replace(b"weights.bin", b"../secret//"))
    with pytest.raises(Refused, match="outside"):
        load_model(path)


@given(st.integers(0, len(WHOLE) - 1))
def test_a_file_cut_anywhere_is_refused(tmp_path_factory, length):
    path = tmp_path_factory.mktemp("cut") / "model.onnx"
    path.write_bytes(WHOLE[:length])
    with pytest.raises(Refused, match=r"truncated|empty"):
        load_model(path)
