"""The loop's spans, its waits, and what it shows while it runs."""

from collections import Counter

import numpy as np
import pytest

import gpulab
from gpulab import RaceError, ops
from gpulab.devices.handles import HostTask
from gpulab.engine import loop

X = np.arange(40_000, dtype=np.float32)


def test_every_chunk_has_its_five_spans_in_order(device):
    with gpulab.trace() as timeline:
        result = gpulab.process(X, ops.Axpb(2, 1), chunk_size=16_000, streams=3, block_size=128)
    basis = "measured" if device.kind == "cuda" else "predicted"
    assert (timeline.basis, result.basis) == (basis, basis)
    assert basis in repr(result)
    for chunk in range(10):
        spans = sorted((s for s in timeline.spans if s.chunk == chunk), key=lambda s: s.start)
        assert [span.kind for span in spans] == ["read", "h2d", "kernel", "d2h", "write"]
        assert len({span.stream for span in spans}) == 1
        assert spans[2].block_threads == 128
        assert all("gpulab.process" in span.line.text for span in spans)
    assert len({span.stream for span in timeline.spans}) == 3


def test_pinned_arrays_skip_the_ring(device):
    x, out = (device.allocate_pinned(X.shape, X.dtype) for _ in range(2))
    x[:] = X
    with gpulab.trace() as timeline:
        result = gpulab.process(x, ops.Axpb(2, 1), out=out, chunk_size=16_000)
    np.testing.assert_array_equal(out, 2 * X + 1)
    assert Counter(span.kind for span in timeline.spans) == {"h2d": 10, "kernel": 10, "d2h": 10}
    assert result.plan.pinned_bytes == 0


def test_more_streams_overlap(virtual):
    x, out = (virtual.allocate_pinned(1 << 23, np.float32) for _ in range(2))
    with gpulab.trace(dry_run=True):
        one, three = (
            gpulab.process(x, ops.Axpb(2, 1), out=out, chunk_size="4MiB", streams=n) for n in (1, 3)
        )
    assert three.seconds < 0.85 * one.seconds


def test_without_its_waits_for_tasks_the_loop_races(virtual, monkeypatch):
    wait = virtual.synchronize
    monkeypatch.setattr(virtual, "synchronize", lambda t=None: isinstance(t, HostTask) or wait(t))
    with pytest.raises(RaceError):
        gpulab.process(X, ops.Copy(), chunk_size=4000)


@pytest.mark.parametrize("kind", ["read", "write"])
def test_without_its_waits_for_events_the_loop_races(virtual, monkeypatch, kind):
    class Careless:
        def __init__(self, workers):
            self.submit = lambda job, after: workers.submit(job, () if job.kind == kind else after)

    side = loop._HostSide
    monkeypatch.setattr(loop, "_HostSide", lambda *args: side(*args[:3], *map(Careless, args[3:])))
    with pytest.raises(RaceError):
        gpulab.process(X, ops.Copy(), chunk_size=4000)


@pytest.mark.parametrize(
    ("progress", "long_seconds", "shown"),
    [(True, 60, True), (False, 0, False), ("auto", 60, False), ("auto", 0, True)],
)
def test_progress(device, capsys, monkeypatch, progress, long_seconds, shown):
    monkeypatch.setattr("gpulab.engine.progress._LONG_SECONDS", long_seconds)
    gpulab.process(X, ops.Stats(), chunk_size=16_000, progress=progress)
    out, err = capsys.readouterr()
    assert (out, "100%" in err) == ("", shown)
