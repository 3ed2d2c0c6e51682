"""What `explain` says of plain CuPy code, on both devices."""

import numpy as np
import pytest

import gpulab
from gpulab import cupy as cp
from gpulab.timeline.explain import diagnose

LARGE = 1 << 26


def traced(program, device, items=1000):
    """Large arrays are not computed on the virtual GPU."""
    dry = items > 1000 and device.kind == "virtual"
    if not dry:
        program(cp.ones(items, np.float32))  # which compiles its kernels
    with gpulab.trace(dry_run=dry):
        x = cp.ones(items, np.float32)
        with gpulab.trace() as timeline:
            program(x)
    return timeline


def converge(x):
    for _ in range(20):
        x *= 0.5
        if x.max() < 0:
            break


def test_an_if_in_a_loop_is_named_with_its_line(device):
    timeline = traced(converge, device)
    assert "hidden wait" in timeline.explain().lower()
    assert sum(bool(wait.cause) for wait in timeline.waits) == 20
    if device.kind == "virtual":
        assert "`if` reads a value from the GPU" in timeline.explain()
        assert "if x.max() < 0:" in timeline.explain()


def test_reading_item_by_item_is_blamed(device):
    timeline = traced(lambda x: [x.fill(2), *(float(x[i]) for i in range(20))], device)
    assert diagnose(timeline).advice.cause == "hidden waits"


def test_a_wait_on_each_turn_of_larger_work_is_blamed(virtual):
    def track(x):
        return [float(x.max()) for _ in range(20)]

    timeline = traced(track, virtual, 1 << 23)
    assert diagnose(timeline).advice.cause == "hidden waits"
    assert "That happens 20 times." in timeline.explain()


@pytest.mark.parametrize(("read", "cause"), [(float, "float()"), (int, "int()"), (str, "print")])
def test_one_hidden_wait_is_mentioned_but_not_blamed(virtual, read, cause):
    timeline = traced(lambda x: read(x.sum()), virtual)
    (wait,) = timeline.waits
    assert wait.cause == cause
    assert wait.end == timeline.spans[-1].end
    assert f"There is a hidden wait: {cause} reads" in timeline.explain()
    assert diagnose(timeline).advice is None


def test_a_download_that_the_code_shows_is_not_hidden(device):
    timeline = traced(lambda x: (x + 1).get(), device)
    assert "hidden wait" not in timeline.explain()


def polynomial(x):
    return 3 * x * x + 2 * x + 1


def test_temporaries_are_blamed_and_fusing_cures_them(device):
    plain, fused = (traced(each, device, LARGE) for each in (polynomial, cp.fuse(polynomial)))
    names = [span.name.removeprefix("cupy_") for span in plain.spans]
    assert names == ["multiply", "multiply", "multiply", "add", "add"]
    assert diagnose(plain).advice.cause == "temporaries"
    assert "@cp.fuse()" in plain.explain()
    assert len(fused.spans) == 1
    assert "emporar" not in fused.explain()
    if device.kind == "virtual":
        assert [span.temporary for span in plain.spans] == [True] * 4 + [False]
        assert "return 3 * x * x" in plain.explain()


@pytest.mark.parametrize("items", [1 << 16, 4_000_000, LARGE])
@pytest.mark.parametrize("program", [polynomial, lambda x: x + x * cp.sin(x), lambda x: 2 * x + 1])
def test_the_fused_version_does_not_beat_what_was_said_to_be_possible(virtual, program, items):
    plain, fused = (traced(each, virtual, items) for each in (program, cp.fuse(program)))
    assert fused.seconds / 2 < diagnose(plain).best_seconds <= fused.seconds
    assert "best possible" not in plain.explain()


@pytest.mark.parametrize(("axis", "h200_seconds"), [(None, 1.68e-3), (1, 1.42e-3)])
def test_a_fused_reduction_is_as_slow_as_on_a_gpu_and_is_not_advised(virtual, axis, h200_seconds):
    def squares(x):
        return (x * x).sum(axis=axis)

    plain, fused = (
        traced(lambda x, each=each: each(x.reshape(2000, 2000)), virtual, 4_000_000)
        for each in (squares, cp.fuse(squares))
    )
    assert 1 / 2 < fused.seconds / h200_seconds < 2
    assert "outside cp.fuse" in plain.explain()
    assert "outside cp.fuse" not in traced(polynomial, virtual, LARGE).explain()


def test_the_turns_of_a_loop_are_not_one_expression(virtual):
    def iterate(x):
        for _ in range(3):
            x = 2 * x + 1
        for _ in range(3):
            x = x + 1

    marks = [span.temporary for span in traced(iterate, virtual).spans]
    assert marks == [True, False] * 3 + [False] * 3


def test_the_shape_of_a_librarys_launch_is_not_the_readers_to_change(device):
    for program in (lambda x: x + 1, lambda x: x.var()):
        assert diagnose(traced(program, device, LARGE)).advice is None
