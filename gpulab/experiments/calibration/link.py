"""Copies: pinned and pageable, large and tiny, one way and both."""

import itertools

import numpy as np

from gpulab.experiments.calibration.bench import BUFFER_BYTES, TINY_BYTES, Bench, excess
from gpulab.profiles.profile import Curve, Link
from gpulab.units import KiB, MiB

_PIECE_BYTES = 16 * MiB
_PAGEABLE_SIZES = [4 * KiB, 64 * KiB, *(128 * KiB << k for k in range(7)), 32 * MiB, 128 * MiB]


def measure_link(bench: Bench, kernel_seconds: float) -> Link:
    """`kernel_seconds` is the time of a kernel that does nothing."""
    latency, copy_seconds, cycle = _tiny_copies(bench)
    uploads, downloads = _pageable_curve(bench, "h2d"), _pageable_curve(bench, "d2h")
    return Link(
        h2d_rate=_pinned_rate(bench, "h2d"),
        d2h_rate=_pinned_rate(bench, "d2h"),
        two_way_rate=_pinned_rate(bench, "h2d", "d2h"),
        pageable_h2d_rate=uploads[-1][0] / uploads[-1][1],
        pageable_d2h_rate=downloads[-1][0] / downloads[-1][1],
        latency_seconds=latency,
        copy_seconds=copy_seconds,
        handoff_seconds=excess(cycle, 2 * copy_seconds + kernel_seconds) / 3,
        pageable_h2d_seconds=uploads,
        pageable_d2h_seconds=downloads,
    )


def _copies(bench: Bench, kind: str, host: np.ndarray, nbytes: int) -> list[tuple]:
    """(target, source) pairs that walk through `host`, so that no cache holds the next one."""
    starts = range(0, BUFFER_BYTES, nbytes)[:4096]
    pairs = [(bench.memory[at : at + nbytes], host[at : at + nbytes]) for at in starts]
    return pairs if kind == "h2d" else [pair[::-1] for pair in pairs]


def _pinned_rate(bench: Bench, *kinds: str) -> float:
    """Bytes a second in each direction, with a stream and a share of the buffers for each."""
    lanes = [
        _copies(bench, kind, bench.pinned, _PIECE_BYTES)[lane :: len(kinds)]
        for lane, kind in enumerate(kinds)
    ]

    def copy_all() -> None:
        for pairs in zip(*lanes, strict=True):
            for (target, source), stream in zip(pairs, bench.streams, strict=False):
                bench.device.copy(target, source, stream)
        bench.device.synchronize()

    return len(lanes[0]) * _PIECE_BYTES / bench.host_seconds(copy_all, repeats=21)


def _pageable_curve(bench: Bench, kind: str) -> Curve:
    pageable = np.ones(BUFFER_BYTES, np.uint8)

    def seconds(nbytes: int) -> float:
        pairs = itertools.cycle(_copies(bench, kind, pageable, nbytes))

        def copy() -> None:
            target, source = next(pairs)
            bench.device.copy(target, source, bench.stream)

        return bench.host_seconds(copy, count=min(max(32 * MiB // nbytes, 1), 64), repeats=5)

    return tuple((float(nbytes), seconds(nbytes)) for nbytes in _PAGEABLE_SIZES)


def _tiny_copies(bench: Bench) -> tuple[float, float, float]:
    """A copy with its wait; one of a row of copies; and an upload, a kernel and a download."""
    device, stream = bench.device, bench.stream
    there, here = bench.memory[:TINY_BYTES], bench.pinned[:TINY_BYTES]
    nothing = bench.yardstick("nothing", 1, 32)

    def round_trip() -> None:
        device.copy(there, here, stream)
        device.synchronize(stream)

    def cycle() -> None:
        device.copy(there, here, stream)
        device.launch(nothing, stream)
        device.copy(here, there, stream)

    return (
        bench.host_seconds(round_trip, count=50),
        bench.device_seconds(lambda: device.copy(there, here, stream), count=50),
        bench.device_seconds(cycle, count=50),
    )
