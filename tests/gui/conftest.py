import os

import pytest

from tests.window_driver import Driver


@pytest.fixture(autouse=True)
def notifications(tmp_path_factory, monkeypatch):
    """A file with what the desktop would have been sent. Also keeps the user's SSH configuration out."""
    folder = tmp_path_factory.mktemp("desktop")
    (folder / "gdbus").write_text('#!/bin/sh\necho "$@" >> "$(dirname "$0")/sent"\n')
    (folder / "gdbus").chmod(0o755)
    (folder / "sent").touch()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("ENGINESMITH_SSH_CONFIG", os.devnull)
    return folder / "sent"


@pytest.fixture
def user(qtbot):
    return Driver(qtbot)
