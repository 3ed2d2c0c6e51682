"""Copies between host and device: from which memory, how large and how many."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpulab.errors import GpuLabError
from gpulab.experiments.bench import Bench, blocks_for, random_floats
from gpulab.experiments.settings import Setting, Some, powers_of_two
from gpulab.experiments.sweep import BANDWIDTH, Experiment
from gpulab.experiments.table import Row, Table
from gpulab.experiments.timing import event_time, with_rate
from gpulab.units import GiB, MiB, Size, format_size

_MEMORY = Setting("memory", ("pageable", "pinned"))
_TOTAL_BYTES = 16 * MiB


def host_copies(
    *, memory: Some[str] = None, direction: Some[str] = None, size: Some[Size] = None
) -> Table:
    """One copy to or from pageable or pinned memory. Python's cost to issue it is included."""
    return HOST_COPIES.run(memory=memory, direction=direction, size=size)


def many_copies(
    *, memory: Some[str] = None, target: Some[str] = None, pieces: Some[int] = None
) -> Table:
    """16 MiB uploaded in pieces: into "one_buffer", or with an "allocation_each", later freed."""
    return MANY_COPIES.run(memory=memory, target=target, pieces=pieces)


def time_copies(bench: Bench, sizes: Sequence[int], memory: str, direction: str) -> Row:
    """Check, then time, one copy of each size, back to back."""
    host, gpu = _buffers(bench, sum(sizes), memory)
    pairs = list(zip(_cut(gpu, sizes), _cut(host, sizes), strict=True))
    if direction == "download":
        pairs = [(target, source) for source, target in pairs]

    def copy() -> None:
        for target, source in pairs:
            bench.copy(target, source)

    sent = _random_bytes(host.size)
    host[:] = sent if direction == "upload" else ~sent
    bench.copy(gpu, ~host)
    copy()
    bench.device.synchronize()
    if not (np.array_equal(host, sent) and np.array_equal(gpu.get(), sent)):
        raise GpuLabError(f"A {memory} {direction} changed its bytes. Run `gpulab doctor`.")
    return with_rate(event_time(bench, copy), host.size)


def _buffers(bench: Bench, size: int, memory: str) -> tuple[np.ndarray, Any]:
    # Pinning is slow, so cases of about one size share their host buffer.
    room = blocks_for(size, 128 * MiB) * 128 * MiB
    host = bench.once(Bench.host_array, room, np.uint8, memory)
    return host[:size], bench.device.allocate(size, np.uint8)


def _cut(array: Any, sizes: Sequence[int]) -> list[Any]:
    return [array[a:b] for a, b in itertools.pairwise(itertools.accumulate(sizes, initial=0))]


def _random_bytes(size: int) -> np.ndarray:
    return random_floats(blocks_for(size, 4)).view(np.uint8)[:size]


def _measure_one(bench: Bench, memory: str, direction: str, size: int) -> Row:
    return time_copies(bench, [size], memory, direction)


def _measure_many(bench: Bench, memory: str, target: str, pieces: int) -> Row:
    import cupy

    sizes = [(_TOTAL_BYTES + k) // pieces for k in range(pieces)]
    if target == "one_buffer":
        return time_copies(bench, sizes, memory, "upload")
    sources = _cut(_buffers(bench, _TOTAL_BYTES, memory)[0], sizes)

    def allocate_and_copy() -> None:
        # cudaMalloc itself: a memory pool exists to hide this very cost.
        blocks = [cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0) for size in sizes]
        for block, source in zip(blocks, sources, strict=True):
            bench.copy(cupy.ndarray(source.size, np.uint8, block), source)
        bench.device.synchronize()

    return with_rate(event_time(bench, allocate_and_copy), _TOTAL_BYTES)


HOST_COPIES = Experiment(
    name="host_copies",
    title="One copy",
    settings=(
        _MEMORY,
        Setting("direction", ("upload", "download")),
        Setting("size", powers_of_two(10, 27), (1, 2 * GiB), "bytes"),
    ),
    results=BANDWIDTH,
    measure=_measure_one,
)

MANY_COPIES = Experiment(
    name="many_copies",
    title=f"Uploading {format_size(_TOTAL_BYTES)} in pieces",
    settings=(
        _MEMORY,
        Setting("target", ("one_buffer", "allocation_each")),
        Setting("pieces", powers_of_two(0, 12), (1, 1 << 16)),
    ),
    results=BANDWIDTH,
    measure=_measure_many,
)
