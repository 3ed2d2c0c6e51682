"""Timing a function on the host and on the GPU."""

import functools
import math
import numbers
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.status import check_device
from gpulab.cupy._core.streams import Event, get_elapsed_time
from gpulab.timeline import provenance

_PATIENCE_SECONDS = 1.0
"""A prediction is the same each time, so the repeats end once they have taken the CPU this long."""


@dataclass(frozen=True, repr=False)
class BenchmarkResult:
    """The seconds of each run, on the host and on the GPU."""

    name: str
    cpu_times: np.ndarray
    gpu_times: np.ndarray
    """A row for each device."""
    basis: str

    def to_str(self, show_gpu: bool = False) -> str:
        rows = {"CPU": self.cpu_times} | ({"GPU-0": self.gpu_times[0]} if show_gpu else {})
        figures = " ".join(_summary(side, 1e6 * seconds) for side, seconds in rows.items())
        runs = f"{self.cpu_times.size:,} run{'s' * (self.cpu_times.size > 1)}"
        return f"{self.name:<20}:{figures}    [{runs}, {self.basis}]"

    def __repr__(self) -> str:
        return self.to_str(show_gpu=True)


def _summary(side: str, micros: np.ndarray) -> str:
    spread = f"   +/- {micros.std():6.3f} (min: {micros.min():9.3f} / max: {micros.max():9.3f}) us"
    return f"    {side}: {micros.mean():9.3f} us" + spread * (micros.size > 1)


def benchmark(
    func: Callable[..., object],
    args: tuple[object, ...] = (),
    kwargs: Mapping[str, object] | None = None,
    n_repeat: int = 10000,
    *,
    name: str | None = None,
    n_warmup: int = 10,
    max_duration: float = math.inf,
    devices: tuple[int, ...] | None = None,
) -> BenchmarkResult:
    """Predict the times of `func(*args, **kwargs)`. Slow repeats end early, after about a second.

    A function that gives the GPU no work is timed on this machine's own clock.
    """
    for given, kind, wanted in (
        (func, Callable, "func to be a function"),
        (args, tuple, "args to be a tuple"),
        (kwargs, dict | None, "kwargs to be a dict"),
        (n_repeat, int, "n_repeat to be an integer"),
        (n_warmup, int, "n_warmup to be an integer"),
        (name, str | None, "name to be a string"),
        (max_duration, numbers.Real, "max_duration to be seconds"),
        (devices, tuple | None, "devices to be a tuple"),
    ):
        if not isinstance(given, kind):  # type: ignore[arg-type]
            raise ValueError(f"benchmark needs {wanted}, not {type(given).__name__}.")
    for number in devices or ():
        check_device(number)
    call = functools.partial(func, *args, **(kwargs or {}))
    _runs(call, n_warmup, math.inf, _PATIENCE_SECONDS / 4)
    virtual_gpu().synchronize()
    with virtual_gpu().record_operations() as work:
        runs = _runs(call, max(n_repeat, 1), max_duration, _PATIENCE_SECONDS)
    cpu, gpu, predicted = map(np.array, zip(*runs, strict=True))
    caveats = dict.fromkeys(each.library.caveat for each in work if each.library)
    basis = ". ".join([provenance("predicted", virtual_gpu().name), *filter(None, caveats)][:2])
    basis = basis if predicted.any() else provenance("measured", "this CPU")
    return BenchmarkResult(name or getattr(func, "__name__", "function"), cpu, gpu[None], basis)


def _runs(
    call: Callable[[], object], count: int, max_duration: float, patience: float
) -> list[tuple[float, float, bool]]:
    """For each run: the host's seconds, the GPU's, and whether they are predicted."""
    device, start, end = virtual_gpu(), Event(), Event()
    runs, duration, deadline = [], 0.0, time.perf_counter() + patience
    for _ in range(count):
        start.record()
        with device.record_operations() as work, device.stopwatch() as host:
            began = time.perf_counter()
            call()
            real = time.perf_counter() - began
        end.record()
        end.synchronize()
        seconds = get_elapsed_time(start, end) / 1e3
        runs.append((host.seconds, seconds, True) if work else (real, real, False))
        duration += runs[-1][1]
        if duration > max_duration or time.perf_counter() > deadline:
            break
    return runs
