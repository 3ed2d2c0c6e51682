import json
import os
from pathlib import Path

import pytest

from gpulab import GpuLabError
from gpulab.lines import SourceLine
from gpulab.saving import AtomicFile
from gpulab.timeline import Span, Timeline


@pytest.fixture
def timeline():
    spans = [
        Span("read", 1, 0, 2e-3, 100, chunk=0, worker=0),
        Span("read", 2, 1e-3, 3e-3, 100, chunk=1, worker=1),
        Span("h2d", 1, 2e-3, 2.5e-3, 100, chunk=0, line=SourceLine("a.py", 3, "up()")),
        Span("kernel", 1, 2.5e-3, 4e-3, name="scale", chunk=0, blocks=2, block_threads=64),
    ]
    return Timeline("measured", "test card", spans=spans, seconds=4e-3)


def test_a_chrome_trace_has_every_span_in_microseconds_on_named_tracks(timeline, tmp_path):
    timeline.save(tmp_path / "run.JSON")
    trace = json.loads((tmp_path / "run.JSON").read_text())
    assert trace["otherData"].items() >= {"version": 1, "basis": "measured"}.items()
    events = trace["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = [event for event in events if event["ph"] == "X"]
    assert [(tracks[e["tid"]], e["name"], round(e["ts"]), round(e["dur"])) for e in slices] == [
        ("read 1", "read", 0, 2000),
        ("read 2", "read", 1000, 2000),
        ("stream 1", "upload", 2000, 500),
        ("stream 1", "scale", 2500, 1500),
    ]
    assert slices[2]["args"]["line"] == "a.py, line 3: up()"


def test_a_page_carries_its_version_basis_and_library(timeline, tmp_path):
    timeline.save(str(tmp_path / "run.html"))
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert '<meta name="gpulab-timeline-format" content="1">' in page
    assert "measured on test card" in page
    assert "plotly.js v" in page
    assert [path.name for path in tmp_path.iterdir()] == ["run.html"]


@pytest.mark.parametrize("name", ["run.html", "run.json"])
def test_an_empty_timeline_saves(name, tmp_path):
    Timeline("predicted", "test card").save(tmp_path / name)
    assert "predicted for test card" in (tmp_path / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("run.png", r"\.html"),
        ("run", r"\.json"),
        ("no/run.html", "no folder"),
        ("d.html", "folder"),
    ],
)
def test_a_bad_path_is_refused_with_its_cure(timeline, tmp_path, name, cure):
    (tmp_path / "d.html").mkdir()
    with pytest.raises(GpuLabError, match=cure):
        timeline.save(tmp_path / name)


def test_a_failed_save_leaves_the_old_file(timeline, tmp_path, monkeypatch):
    (tmp_path / "run.json").write_text("old")

    def fill_the_disk(draft, data, start):
        write(draft, data[: len(data) // 2], start)
        raise OSError(28, "No space left on device")

    write = AtomicFile.write
    monkeypatch.setattr(AtomicFile, "write", fill_the_disk)
    with pytest.raises(GpuLabError, match="No space"):
        timeline.save(tmp_path / "run.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_read_only_disk_is_refused_with_its_cure(timeline, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    # Such a disk also refuses to remove a file that was never made.
    monkeypatch.setattr(os, "open", refuse)
    monkeypatch.setattr(Path, "unlink", refuse)
    with pytest.raises(GpuLabError, match=r"Read-only file system\. Try another place"):
        timeline.save(tmp_path / "run.json")
