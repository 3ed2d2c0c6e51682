"""What each call costs the Python thread that makes it."""

from collections.abc import Callable

import numpy as np

from gpulab import cuda
from gpulab.devices.base import HostJob
from gpulab.experiments.calibration.bench import TINY_BYTES, CalibrationBench, excess
from gpulab.kernels.busy import busy_launch

_Step = Callable[[int], object]


def measure_calls(bench: CalibrationBench) -> dict[str, float]:
    """Seconds for each kind of call, named as in a profile."""
    copy, launch = _raw_calls(bench)
    numba_copy, numba_launch = _numba_calls(bench)
    return {
        "copy_issue_seconds": copy,
        "launch_issue_seconds": launch,
        "numba_copy_issue_seconds": numba_copy,
        "numba_launch_issue_seconds": numba_launch,
        "event_issue_seconds": _event_call(bench),
        "job_issue_seconds": _job_call(bench),
    }


def _copy_and_launch(
    bench: CalibrationBench, upload: _Step, launch: _Step, download: _Step
) -> list[float]:
    """Calls cost more where streams and engines alternate, so they are timed among each other."""

    def seconds(*steps: _Step) -> float:
        def both_lanes() -> None:
            for index in (0, 1):
                for step in steps:
                    step(index)

        return bench.host_seconds(both_lanes, count=50, repeats=9) / 2

    copies = seconds(upload, download)
    return [copies / 2, excess(seconds(upload, launch, download), copies)]


def _raw_calls(bench: CalibrationBench) -> list[float]:
    device, streams = bench.device, bench.streams
    parts = [slice(index * TINY_BYTES, (index + 1) * TINY_BYTES) for index in (0, 1)]
    there, here = [bench.memory[part] for part in parts], [bench.pinned[part] for part in parts]
    launches = [busy_launch(buffer.view(np.float32), 0, 256) for buffer in there]
    return _copy_and_launch(
        bench,
        lambda index: device.copy(there[index], here[index], streams[index]),
        lambda index: device.launch(launches[index], streams[index]),
        lambda index: device.copy(here[index], there[index], streams[index]),
    )


def _halve(x: np.ndarray, out: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < x.size:
        out[i] = x[i] / 2


def _numba_calls(bench: CalibrationBench) -> list[float]:
    """As a learner writes them, with a slice of the host's array in each copy."""
    count, kernel = TINY_BYTES // 4, cuda.jit(_halve)
    streams = [cuda.stream() for _ in range(2)]
    there = [cuda.device_array(count, np.float32) for _ in streams]
    here = cuda.pinned_array((2, count), np.float32)
    here[:] = 0
    return _copy_and_launch(
        bench,
        lambda index: there[index].copy_to_device(here[index], stream=streams[index]),
        lambda index: kernel[count // 256, 256, streams[index]](there[index], there[index]),
        lambda index: there[index].copy_to_host(here[index], stream=streams[index]),
    )


def _event_call(bench: CalibrationBench) -> float:
    device, event = bench.device, bench.device.event()

    def record_and_wait() -> None:
        device.record(event, bench.streams[0])
        device.wait(bench.streams[1], event)

    return bench.host_seconds(record_and_wait, count=100) / 2


def _job_call(bench: CalibrationBench) -> float:
    job = HostJob("read", lambda: None, bench.pinned[:0], bench.stream, 0)
    with bench.device.workers(2) as workers:

        def hand_over() -> None:
            for task in [workers.submit(job) for _ in range(16)]:
                bench.device.synchronize(task)

        return bench.host_seconds(hand_over, count=4) / 16
