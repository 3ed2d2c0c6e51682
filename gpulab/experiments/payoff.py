"""What a clock says of a kernel, and when the GPU pays for its copies."""

import itertools
from typing import Any

import numpy as np

from gpulab import cuda
from gpulab.experiments.bench import Bench, blocks_for, random_floats, require_close
from gpulab.experiments.ladder import RUNGS, Rung, check
from gpulab.experiments.settings import Setting, Some, powers_of_two
from gpulab.experiments.sweep import TIMING, Experiment
from gpulab.experiments.table import Row, Table
from gpulab.experiments.timing import event_time, host_time, kernel_time
from gpulab.kernels import saxpy

_RUNG = RUNGS["one_item"]
_BLOCK_SIZE = 256
_A = np.float32(0.5)
_PLACES = {
    "pageable": "copied from and to pageable memory",
    "pinned": "copied from and to pinned memory",
    "device": "already on the GPU",
}


def clocks(*, clock: Some[str] = None, items: Some[int] = None) -> Table:
    """One SAXPY launch, timed in five ways.

    By the host's clock: on a "first_call", which compiles; with "no_wait"; and with a "wait". By
    "events" on an idle GPU, which count Python's launch; and by "queued_events", which do not.
    """
    return CLOCKS.run(clock=clock, items=items)


def break_even(
    *, memory: Some[str] = None, steps: Some[int] = None, items: Some[int] = None
) -> Table:
    """`steps` SAXPYs on the GPU, copies included, against NumPy. The notes say where it pays.

    `memory` is where the data starts and ends: "pageable", "pinned", or on the "device".
    """
    return BREAK_EVEN.run(memory=memory, steps=steps, items=items)


def _measure_clock(bench: Bench, clock: str, items: int) -> Row:
    bench.once(check, _RUNG, _BLOCK_SIZE)
    x, y = (bench.once(Bench.random, items, seed) for seed in (1, 2))

    def launch(rung: Rung = _RUNG) -> None:
        rung.launch(bench, _BLOCK_SIZE, 0.5, x, y, y)

    if clock == "first_call":
        return host_time(bench, lambda: launch(Rung(cuda.jit(saxpy.one_item.py_func))))
    if clock in ("no_wait", "wait"):
        return host_time(bench, launch, wait=clock == "wait")
    return (event_time if clock == "events" else kernel_time)(bench, launch)


def _numpy_seconds(bench: Bench, steps: int, items: int) -> float:
    x, y, product = random_floats(items, 1), random_floats(items, 2), np.empty(items, np.float32)

    def compute() -> None:
        for _ in range(steps):
            np.add(np.multiply(_A, x, out=product), y, out=y)

    return host_time(bench, compute, wait=False)["seconds"]


def _host_arrays(bench: Bench, memory: str, items: int) -> np.ndarray:
    """x, y and room for the result."""
    arrays = bench.host_array((3, items), np.float32, memory)
    arrays[0], arrays[1] = random_floats(items, 1), random_floats(items, 2)
    return arrays


def _measure_break_even(bench: Bench, memory: str, steps: int, items: int) -> Row:
    copies = memory != "device"
    x, y, result = bench.once(_host_arrays, memory if copies else "pageable", items)
    x_gpu, y_gpu = bench.upload(x), bench.upload(y)

    def compute() -> None:
        if copies:
            bench.copy(x_gpu, x)
            bench.copy(y_gpu, y)
        for _ in range(steps):
            bench.launch(
                _RUNG.kernel, blocks_for(items, _BLOCK_SIZE), _BLOCK_SIZE, _A, x_gpu, y_gpu
            )
        if copies:
            bench.copy(result, y_gpu)

    result[:] = np.nan
    compute()
    bench.device.synchronize()
    require_close("Repeated SAXPY", result if copies else y_gpu.get(), steps * _A * x + y, 1e-4)
    timing, numpy_seconds = host_time(bench, compute), bench.once(_numpy_seconds, steps, items)
    return timing | {"numpy_seconds": numpy_seconds, "speedup": numpy_seconds / timing["seconds"]}


def _break_even_points(rows: list[Row]) -> list[str]:
    """For each memory and step count, the size from which the GPU wins at every size tried."""
    series: dict[Any, list[Row]] = {}
    for row in sorted(rows, key=lambda row: row["items"], reverse=True):
        series.setdefault((row["memory"], row["steps"]), []).append(row)
    conclusions = []
    for (memory, steps), largest_first in series.items():
        wins = list(itertools.takewhile(lambda row: row["speedup"] > 1, largest_first))
        verdict = (
            f"the GPU wins from {wins[-1]['items']:,} items"
            if wins
            else f"NumPy wins at {largest_first[0]['items']:,} items, the most tried"
        )
        conclusions.append(f"{steps} step{'s' * (steps > 1)}, {_PLACES[memory]}: {verdict}.")
    return conclusions if len(rows) > len(series) else []


CLOCKS = Experiment(
    name="clocks",
    title="One SAXPY, by five clocks",
    settings=(
        Setting("clock", ("first_call", "no_wait", "wait", "events", "queued_events")),
        Setting("items", powers_of_two(10, 26, 4), (1, 1 << 30)),
    ),
    results=TIMING,
    measure=_measure_clock,
)

BREAK_EVEN = Experiment(
    name="break_even",
    title="SAXPY on the GPU against NumPy",
    settings=(
        Setting("memory", tuple(_PLACES)),
        Setting("steps", (1, 4, 16), (1, 256)),
        Setting("items", powers_of_two(10, 23), (1, 1 << 28)),
    ),
    results={**TIMING, "numpy_seconds": "s", "speedup": "ratio"},
    measure=_measure_break_even,
    conclusions=_break_even_points,
)
