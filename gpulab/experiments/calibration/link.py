"""Copies: pinned and pageable, large and tiny, one way and both."""

import itertools

from gpulab.experiments.calibration.bench import BUFFER_BYTES, TINY_BYTES, CalibrationBench, excess
from gpulab.profiles.profile import Link
from gpulab.units import KiB, MiB

_PIECE_BYTES = 16 * MiB
_PAGEABLE_SIZES = [4 * KiB, 64 * KiB, *(128 * KiB << k for k in range(7)), 32 * MiB, 128 * MiB]


def measure_link(bench: CalibrationBench, kernel_seconds: float) -> Link:
    """`kernel_seconds` is the time of a kernel that does nothing."""
    latency, copy_seconds, cycle = _tiny_copies(bench)
    pageable = [(float(nbytes), *_pageable_seconds(bench, nbytes)) for nbytes in _PAGEABLE_SIZES]
    uploads = tuple((nbytes, up) for nbytes, up, _ in pageable)
    downloads = tuple((nbytes, down) for nbytes, _, down in pageable)
    return Link(
        h2d_rate=_pinned_rate(bench, copy_seconds, "h2d"),
        d2h_rate=_pinned_rate(bench, copy_seconds, "d2h"),
        two_way_rate=_pinned_rate(bench, copy_seconds, "h2d", "d2h"),
        pageable_h2d_rate=uploads[-1][0] / uploads[-1][1],
        pageable_d2h_rate=downloads[-1][0] / downloads[-1][1],
        latency_seconds=latency,
        copy_seconds=copy_seconds,
        handoff_seconds=excess(cycle, 2 * copy_seconds + kernel_seconds) / 3,
        pageable_h2d_seconds=uploads,
        pageable_d2h_seconds=downloads,
    )


def _pinned_rate(bench: CalibrationBench, copy_seconds: float, *kinds: str) -> float:
    """Bytes a second in each direction, with a stream and a share of the buffers for each."""
    count = BUFFER_BYTES // _PIECE_BYTES
    directions = itertools.cycle(zip(kinds, bench.streams, strict=False))
    copies = list(zip(bench.pieces(bench.pinned, _PIECE_BYTES, count), directions, strict=False))

    def copy_all() -> None:
        for (there, here), (kind, stream) in copies:
            if kind == "h2d":
                bench.device.copy(there, here, stream)
            else:
                bench.device.copy(here, there, stream)
        bench.device.synchronize()

    seconds = bench.host_seconds(copy_all, repeats=9) * len(kinds) / count
    return _PIECE_BYTES / excess(seconds, copy_seconds)


def _pageable_seconds(bench: CalibrationBench, nbytes: int) -> tuple[float, float]:
    """An upload and a download. They take turns, or each upload would hide the end of the last."""
    device, count = bench.device, min(max(64 * MiB // nbytes, 1), 128)
    up = down = 0.0
    for there, here in bench.pieces(bench.pageable, nbytes, count):
        with device.stopwatch() as upload:
            device.copy(there, here, bench.stream)
            device.synchronize(bench.stream)
        with device.stopwatch() as download:
            device.copy(here, there, bench.stream)
        up, down = up + upload.seconds, down + download.seconds
    return up / count, down / count


def _tiny_copies(bench: CalibrationBench) -> tuple[float, float, float]:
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
        bench.device_seconds(lambda: device.copy(there, here, stream), count=50, repeats=3),
        bench.device_seconds(cycle, count=50, repeats=3),
    )
