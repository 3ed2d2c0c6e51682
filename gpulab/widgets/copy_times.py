"""The learner's own copies and round trips of lesson 02, timed at every size, with their code."""

import textwrap
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np

import gpulab
from gpulab import cuda
from gpulab.devices.current import current
from gpulab.experiments import Table
from gpulab.experiments import numba_copies as learner
from gpulab.units import KiB, MiB
from gpulab.widgets.cells import cell, source_of
from gpulab.widgets.controls import doublings

SIZES = doublings(KiB, 128 * MiB)
ITEMS = doublings(1 << 10, 1 << 23)

_COPIES = {"upload": learner.upload_seconds, "download": learner.download_seconds}


def copy_times(*, memory: str, direction: str) -> Table:
    """One copy of each of `SIZES`."""
    with _timing():
        host = _ones(memory, SIZES[-1] // 4)
        seconds = [_COPIES[direction](host[: size // 4], _repeats()) for size in SIZES]
    return _table("size", dict(zip(SIZES, seconds, strict=True)))


def trip_times(*, memory: str, steps: int) -> Table:
    """`steps` SAXPYs on each of `ITEMS`, from `memory` and back, or on the "device" throughout."""
    with _timing():
        x, y, copies = _ones(memory, ITEMS[-1]), _ones(memory, ITEMS[-1]), memory != "device"
        seconds = [learner.saxpy_seconds(x[:n], y[:n], steps, copies, _repeats()) for n in ITEMS]
    return _table("items", dict(zip(ITEMS, seconds, strict=True)))


def copy_code(size: int, direction: str) -> str:
    copy = _COPIES[direction]
    run = (
        'for memory, allocate in (("pageable", gpulab.pageable_array), '
        '("pinned", cuda.pinned_array)):\n'
        f"    host = allocate({size // 4:_}, np.float32)\n"
        "    host[:] = 1\n"
        f"    seconds[memory] = {copy.__name__}(host)\n"
    )
    return cell(source_of(learner.timed), source_of(copy), f"seconds = {{}}\n{_traced(run)}seconds")


def trip_code(items: int, steps: int, memory: str) -> str:
    allocate = "cuda.pinned_array" if memory == "pinned" else "gpulab.pageable_array"
    run = (
        f"x, y = ({allocate}({items:_}, np.float32) for _ in range(2))\n"
        "x[:], y[:] = 1, 1\n"
        f"seconds = saxpy_seconds(x, y, steps={steps}, copies=True)\n"
    )
    functions = learner.timed, learner.saxpy, learner.saxpy_seconds
    return cell(*map(source_of, functions), f"{_traced(run)}seconds")


def _measuring() -> bool:
    return current().basis == "measured"


def _repeats() -> int:
    return 5 if _measuring() else 1


def _timing() -> AbstractContextManager[object]:
    return nullcontext() if _measuring() else gpulab.trace(dry_run=True)


def _traced(code: str) -> str:
    dry = "with gpulab.trace(dry_run=True):  # predicts the times, and moves no data\n"
    return code if _measuring() else dry + textwrap.indent(code, "    ")


def _ones(memory: str, items: int) -> np.ndarray:
    allocate: Callable[..., np.ndarray]
    allocate = cuda.pinned_array if memory == "pinned" else gpulab.pageable_array
    host = allocate(items, np.float32)
    host[:] = 1
    return host


def _table(setting: str, seconds: dict[int, float]) -> Table:
    device = current()
    rows = tuple({setting: value, "seconds": time} for value, time in seconds.items())
    columns = {setting: "", "seconds": "s"}
    return Table(title="", columns=columns, rows=rows, basis=device.basis, source=device.source)
