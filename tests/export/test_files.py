"""What holds for every kind, and the report."""

import dataclasses
import errno
import os
from html.parser import HTMLParser

import pytest

from core.cache import PICTURES, key_of
from core.engine.timings import Histogram
from core.errors import Failure, UsageError
from core.export.kinds import KINDS
from core.record import Candidate, read_record, record_path
from core.settings import Precision, Task
from core.verify.verdict import Status
from tests.engines import PLAN, recorded_engine, spec

CLASSIFIER = {"task": Task.CLASSIFY, "inputs": (spec("images", 1, 3, 8, 8),), "outputs": (spec("scores", 1, 3),)}


def test_every_kind_shares_the_engines_own_folder_and_can_be_repeated(tmp_path, command, export):
    (folder := tmp_path / "out").mkdir()
    engine = recorded_engine(folder, "mon modèle $(x).engine", metadata=(("names", "['a', 'b', 'c']"),), **CLASSIFIER)
    record = record_path(engine).read_bytes()
    for kind in [*KINDS, *KINDS]:
        assert all(path.stat().st_size for path in export(engine, kind).files)
    assert (engine.read_bytes(), record_path(engine).read_bytes()) == (PLAN, record)
    assert command("export", engine, "--to", "HTML", "-o", folder)["files"] == [str(folder / "mon_mod_le_x.html")]


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"ultralytics"}))
def test_a_record_of_format_1_is_enough(tmp_path, export, kind):
    assert export(recorded_engine(tmp_path), kind).files


def test_an_edited_file_stops_the_whole_export(tmp_path, export):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "main.cpp").write_text("mine")
    with pytest.raises(UsageError, match=r"main\.cpp exists"):
        export(recorded_engine(tmp_path), "cpp")
    assert [(path.name, path.read_text()) for path in (tmp_path / "out").iterdir()] == [("main.cpp", "mine")]


def test_a_full_disk_leaves_nothing(tmp_path, export, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    engine = recorded_engine(tmp_path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(Failure, match="No space"):
        export(engine, "triton")
    assert not (tmp_path / "out").exists()


def test_an_engine_with_another_engines_record_is_refused(tmp_path, command):
    engine = recorded_engine(tmp_path)
    engine.write_bytes(PLAN[:-1] + b"!")
    assert "different engine" in command("export", engine, "--to", "python")["error"]["cause"]


def test_labels_as_windows_saves_them(tmp_path, export):
    (tmp_path / "names.txt").write_bytes("\ufeffcat \r\n\r\ncafé\r\n\r\n".encode())
    labels = export(recorded_engine(tmp_path, **CLASSIFIER), "plain", tmp_path / "names.txt").files[-1]
    assert labels.read_text(encoding="utf-8") == "cat\nclass 1\ncafé\n"


@pytest.mark.parametrize(
    ("content", "reason"), [(b"background\na\nb\nc\n", "4 names, but the model has 3"), ("a".encode("utf-16"), "UTF-8")]
)
def test_labels_that_would_mislead_are_refused(tmp_path, export, content, reason):
    (tmp_path / "names.txt").write_bytes(content)
    with pytest.raises(UsageError, match=reason):
        export(recorded_engine(tmp_path, **CLASSIFIER), "python", tmp_path / "names.txt")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_keeps_names_as_text(tmp_path, export):
    name = "<script>alert(1)</script>"
    stored = read_record(recorded_engine(tmp_path))
    verdict = dataclasses.replace(stored.verdict, outputs=(dataclasses.replace(stored.verdict.outputs[0], name=name),))
    page = Page(*export(recorded_engine(tmp_path, verdict=verdict), "html").files)
    assert "script" not in page.tags
    assert all(source.startswith("data:") for source in page.sources)
    for expected in (name, "Verified", stored.timings.headline()[0][1], stored.repairs.summary, stored.model.sha256):
        assert expected in page.text


def test_the_report_holds_the_worst_sample_the_candidates_and_the_histogram(tmp_path, export):
    stored = read_record(recorded_engine(tmp_path))
    PICTURES.write(key := key_of("worst"), b"JPEG")
    engine = recorded_engine(
        tmp_path,
        verdict=dataclasses.replace(stored.verdict, agreement="It agrees.", worst_sample="<i>cat.png", picture=key),
        timings=dataclasses.replace(stored.timings, histogram=Histogram(1.25, 2.5, (8, 0, 2))),
        candidates=(
            Candidate(stored.precision, Status.VERIFIED, median_ms=1.5),
            Candidate(Precision.INT8, Status.NOT_RUN, "It did not build."),
        ),
    )
    (file,) = export(engine, "html").files
    page = Page(file)
    assert page.sources == ["data:image/jpeg;base64,SlBFRw=="] and "height: 25.0%" in file.read_text()
    for expected in ("It agrees.", "<i>cat.png", "kept", "1.50 ms", "It did not build.", "1.25 ms"):
        assert expected in page.text
