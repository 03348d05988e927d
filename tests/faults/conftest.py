import os
import tempfile

import pytest

from core import pipeline
from core.settings import Precision, Settings
from tests import models
from tests.processes import tagged, wait_until


class Scene:
    """A folder with a model and its earlier engine."""

    def __init__(self, folder):
        self.folder, self.engine = folder, folder / "model.engine"
        self.model = models.save(models.single("Relu", ["float[1,8]"]), folder)
        self.settings = Settings(Precision.FP32, timing=False, repair=False)  # so that no parser verdict is cached
        pipeline.convert(self.model, self.settings, lambda event: None)
        self.settings = Settings(Precision.FP32, rebuild=True)
        self.before = self.files()

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def processes(self, word=""):
        return tagged(f"SCENE={self.folder}", word)

    def runners(self):
        return self.processes("\0core.runner\0")

    def wait_until_tidy(self):
        scratch = tempfile.gettempdir()
        wait_until(lambda: not self.processes() and not [n for n in os.listdir(scratch) if "enginesmith" in n], 20)


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.setenv("SCENE", str(tmp_path))
    scene = Scene(tmp_path)
    yield scene
    scene.wait_until_tidy()
