import os
from pathlib import Path

import pytest

from core.export.export import export_engine


@pytest.fixture
def export(tmp_path):
    """Exports into tmp_path/out."""
    return lambda engine, kind, labels=None: export_engine(engine, kind, tmp_path / "out", labels, lambda event: None)


@pytest.fixture
def third_party():
    """A part of the folder that docs/export.md describes, which holds NVIDIA's headers."""

    def find(name):
        path = Path(os.environ.get("ENGINESMITH_THIRD_PARTY", "/nonexistent")) / name
        if not path.exists():
            pytest.skip(f"$ENGINESMITH_THIRD_PARTY/{name} is missing; see docs/export.md")
        return path

    return find
