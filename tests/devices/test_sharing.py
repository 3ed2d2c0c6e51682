"""Several learners on one real GPU."""

import subprocess
import sys

import numpy as np
import pytest

import gpulab
from gpulab import GpuLabError, ops
from gpulab.units import MiB


@pytest.fixture
def limited(gpu, monkeypatch):
    import cupy

    monkeypatch.setenv("GPULAB_MEMORY_LIMIT", "64MiB")
    pool = cupy.cuda.MemoryPool()
    monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: pool)
    with cupy.cuda.using_allocator(pool.malloc), gpulab.use(type(gpu)()) as device:
        yield device


def test_gpulab_and_cupy_share_one_limit(limited):
    import cupy

    ours = limited.allocate(40 * MiB, "u1")
    assert limited.memory() == (24 * MiB, 64 * MiB)
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(40 * MiB, "u1")
    del ours
    limited.memory()
    theirs = cupy.empty(40 * MiB, "u1")
    with pytest.raises(GpuLabError, match="GPULAB_MEMORY_LIMIT"):
        limited.allocate(40 * MiB, "u1")
    del theirs
    assert limited.allocate(60 * MiB, "u1").nbytes == 60 * MiB


def test_scratch_is_kept_for_its_next_borrower_alone(limited):
    import cupy

    address = limited.allocate_scratch(8 * MiB).data.ptr
    assert limited.memory().free == 64 * MiB
    theirs = cupy.empty(8 * MiB, "u1")
    assert theirs.data.ptr != address == limited.allocate_scratch(8 * MiB).data.ptr
    for size in range(9, 20):
        limited.allocate_scratch(size * MiB)
        assert cupy.get_default_memory_pool().total_bytes() == (8 + size) * MiB
    assert limited.allocate(56 * MiB, "u1").nbytes == 56 * MiB
    with pytest.raises(GpuLabError, match="GPULAB_MEMORY_LIMIT"):
        limited.allocate_scratch(57 * MiB)


def test_auto_stays_inside_the_limit(limited):
    result = gpulab.process(np.ones(64 * MiB, "u1"), ops.Axpb(2, 1))
    assert result.plan.device_bytes <= 64 * MiB
    assert (result.value == 3).all()


def test_a_timing_says_when_others_are_on_the_card(limited):
    pytest.importorskip("pynvml")
    program = "import cupy; x = cupy.empty(1); print(flush=True); input()"
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", program], stdin=pipe, stdout=pipe) as other:
        other.stdout.readline()
        with gpulab.trace() as timeline:
            result = gpulab.process(np.ones(3), ops.Stats())
        other.communicate(b"\n")
    assert "shared with" in result.source
    assert "shared with" in timeline.source
