"""What only the real device does: CUPTI, events in its place, and Numba."""

import itertools
import time

import numpy as np
import pytest

import gpulab
from gpulab import KernelError, cuda, ops
from gpulab.cuda import grid
from gpulab.units import MiB


@pytest.fixture(params=["cupti", "events"])
def method(request, gpu, monkeypatch):
    if request.param == "cupti":
        pytest.importorskip("cupti")
    else:
        from gpulab.devices.real import device

        monkeypatch.setattr(device, "_open_recorder", device.EventRecorder)
    return request.param


@cuda.jit
def double(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= 2


def pipeline():
    host = cuda.pinned_array((4, MiB), np.float32)
    host[:] = 1
    streams = [cuda.stream() for _ in host]
    for row, stream in zip(host, streams, strict=True):
        x = cuda.to_device(row, stream)
        double[MiB // 256, 256, stream](x)
        x.copy_to_host(row, stream)
    cuda.synchronize()
    assert (host == 2).all()


def test_spans_know_their_stream_size_and_line(method):
    with gpulab.trace() as timeline:
        pipeline()
    assert (timeline.basis, timeline.inferred) == ("measured", method == "events")
    assert [span.kind for span in timeline.spans] == ["h2d", "kernel", "d2h"] * 4
    assert [span.stream for span in timeline.spans] == [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4]
    upload, kernel, download = timeline.spans[:3]
    assert (upload.nbytes, upload.pageable, upload.start) == (4 * MiB, False, 0)
    assert (kernel.name, kernel.blocks, kernel.block_threads) == ("double", 4096, 256)
    assert "to_device" in upload.line.text
    assert "copy_to_host" in download.line.text
    assert any(wait.line and "cuda.synchronize" in wait.line.text for wait in timeline.waits)
    assert timeline.seconds == max(span.end for span in timeline.spans)


def test_uploads_on_one_engine_do_not_hold_their_waiting(method, gpu):
    host, streams = gpu.allocate_pinned(32 * MiB, np.uint8), [gpu.stream() for _ in range(4)]
    targets = [gpu.allocate(host.shape, host.dtype) for _ in streams]
    with gpulab.trace() as timeline:
        for target, stream in zip(targets, streams, strict=True):
            gpu.copy(target, host, stream)
    spans = sorted(timeline.spans, key=lambda span: span.start)
    assert len(spans) == 4
    assert all(a.end <= b.start + 1e-5 for a, b in itertools.pairwise(spans))


def test_the_default_stream_and_pageable_memory_are_told(method):
    with gpulab.trace() as timeline:
        cuda.to_device(np.ones(MiB))
    assert [(span.kind, span.stream, span.pageable) for span in timeline.spans] == [
        ("h2d", 0, True)
    ]


def test_traces_nest(method):
    with gpulab.trace() as outer:
        cuda.to_device(np.ones(10))
        with gpulab.trace() as inner:
            cuda.to_device(np.ones(20))
    assert [span.nbytes for span in outer.spans] == [80, 160]
    assert [span.nbytes for span in inner.spans] == [160]


def test_a_long_run_keeps_a_window(method, monkeypatch):
    for module in ("recorder", "event_recorder" if method == "events" else "cupti_recorder"):
        monkeypatch.setattr(f"gpulab.devices.real.{module}.MAX_SPANS", 20)
    with gpulab.trace() as timeline:
        gpulab.process(np.ones(100), ops.Axpb(2, 1), chunk_size=8)
    assert (len(timeline.spans), timeline.omitted_spans) == (20, 480)
    assert timeline.seconds > max(span.end for span in timeline.spans)


def test_cupti_sees_plain_cupy_and_numba(gpu):
    pytest.importorskip("cupti")
    import cupy
    import numba.cuda

    with gpulab.trace() as timeline:
        (cupy.asarray(np.ones(1000)) + 1).get()
        numba.cuda.to_device(np.ones(500))
    seen = [(span.kind, span.nbytes, span.line) for span in timeline.spans]
    assert seen == [
        ("h2d", 8000, None),
        ("kernel", 0, None),
        ("d2h", 8000, None),
        ("h2d", 4000, None),
    ]


SPIN = """extern "C" __global__ void spin(double* seconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < 50000000);
  *seconds = (now - start) * 1e-9;
}"""


def test_a_50_ms_kernel_is_timed_apart_from_its_compilation(gpu, monkeypatch):
    """The kernel reports its own time by the GPU's clock, so this tests nothing's speed."""
    pytest.importorskip("cupti")
    import cupy

    spin = cupy.RawKernel(SPIN, "spin")

    def fifty_ms(x):
        spin((1,), (1,), (x,))
        return x

    monkeypatch.setattr(gpu, "compile", lambda launch: (time.sleep(1), spin.compile()))
    with gpulab.trace() as timeline:
        result = gpulab.process(np.ones(1), ops.Map(fifty_ms, dtype="f8"))
    kernel = next(span for span in timeline.spans if span.kind == "kernel")
    assert 0.05 <= result.value[0] == pytest.approx(kernel.seconds, rel=0.1)
    assert kernel.seconds <= result.seconds < result.wall_seconds - 1


@cuda.jit(device=True)
def triangle(n):
    if n == 0:
        return 0
    return n + triangle(n - 1)


def test_every_way_to_name_cuda_is_rebound(gpu):
    offset = cuda.jit(device=True)(lambda: cuda.threadIdx.x * 1000)

    @cuda.jit
    def kernel(out):
        out[grid(1)] = triangle(np.int64(gpulab.cuda.threadIdx.x)) + offset()

    out = np.zeros(4, np.int64)
    kernel[1, 4](out)
    assert out.tolist() == [0, 1001, 2003, 3006]


def test_a_switch_to_another_gpu_is_refused(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "_index", gpu._index + 1)
    with pytest.raises(gpulab.GpuLabError, match="CUDA_VISIBLE_DEVICES"):
        gpulab.load(np.ones(3))


def test_numbas_refusal_names_the_kernel(gpu):
    @cuda.jit
    def returns_a_value(x):
        return x[0]

    with pytest.raises(KernelError, match="returns_a_value"):
        returns_a_value[1, 1](np.ones(1))
