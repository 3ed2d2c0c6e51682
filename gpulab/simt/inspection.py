"""`inspect_kernel`: runs a kernel on the CPU and counts the traffic of every warp."""

import contextlib
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpulab.errors import GpuLabError
from gpulab.simt import limits
from gpulab.simt.execution import Execution
from gpulab.simt.report import Counts, Report
from gpulab.simt.runtime.arguments import Place, arrays_in, bytes_under, map_arguments
from gpulab.simt.runtime.counting import Counter
from gpulab.simt.runtime.watching import WarpAccess, Watched, Watcher

_ALIGNMENT = 256


def inspect_kernel(kernel: Any, grid: Any, block: Any, *args: Any, shared_bytes: int = 0) -> Report:
    """Run `kernel[grid, block](*args)` on the CPU, and report on its memory traffic.

    As in a launch, each NumPy array is copied to an aligned allocation of its own, and gets the
    result if the kernel ends without a fault. A device array is copied and left as it is.
    Raises `RaceError` or `KernelError` at the first fault. No GPU is needed, or used.
    """
    limits.check_arguments(args)
    inputs = _copies(map_arguments(args, _on_host))
    outputs = _copies(inputs)
    counter = Counter()
    try:
        execution = Execution(kernel, grid, block, outputs, shared_bytes)
        execution.run_sample(counter, weighted=False)
        execution.run_rest(counter)
    except GpuLabError as error:
        error.__traceback__ = None  # As in a launch, the interpreter's frames are left out.
        raise
    results = dict(arrays_in(outputs))
    for place, array in arrays_in(args):
        if execution.views[place].array.is_changed() and array.flags.writeable:
            array[...] = results[place]

    def watch(chosen: Any, warp: int) -> list[WarpAccess]:
        again = Execution(kernel, grid, block, _copies(inputs), shared_bytes)
        return _watch(again, chosen, warp)

    return _report(execution, counter, watch)


def _report(
    execution: Execution, counter: Counter, watch: Callable[[Any, int], list[WarpAccess]]
) -> Report:
    by_line = counter.lines()
    ordered = sorted(by_line, key=lambda line: (line.file, line.number))
    lines = {line: counts for line in ordered if (counts := Counts.total(by_line[line])).rows()}
    return Report(
        execution.program.name,
        execution.grid,
        execution.block,
        Counts.total(*by_line.values()),
        lines,
        execution.flags(),
        execution.work(counter),
        watch,
    )


def _on_host(place: Place, argument: Any) -> Any:
    if isinstance(argument, np.ndarray | np.generic) or not hasattr(argument, "shape"):
        return argument
    return argument.copy_to_host() if hasattr(argument, "copy_to_host") else argument.get()


def _copies(args: Sequence[Any]) -> tuple[Any, ...]:
    """`args` with each array copied, strides and all. An array given twice is copied once."""
    copies: dict[int, np.ndarray] = {}

    def copy(place: Place, argument: Any) -> Any:
        if isinstance(argument, np.ndarray | np.void) and id(argument) not in copies:
            copies[id(argument)] = _aligned_copy(np.asarray(argument))
        return copies.get(id(argument), argument)

    return map_arguments(args, copy)


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    if not array.size:
        return array.copy()
    data = bytes_under([array])
    room = np.empty(len(data) + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    room[start : start + len(data)] = data
    first = start + array.ctypes.data - data.ctypes.data
    return np.ndarray(array.shape, array.dtype, room, first, array.strides)


def _watch(execution: Execution, block: Any, warp: int) -> list[WarpAccess]:
    number = _block_number(block, execution.grid)
    warps = -(-execution.threads // limits.WARP_THREADS)
    if not isinstance(warp, numbers.Integral) or not 0 <= warp < warps:
        raise GpuLabError(f"There is no warp {warp!r}. Each block has warps 0 to {warps - 1}.")
    watcher = Watcher(number, warp)
    execution.machine.lines_to_print = 0
    with contextlib.suppress(Watched):
        execution.run_sample(watcher, weighted=False)
        if number not in execution.sample()[0]:
            execution.run_rest(watcher, last=number)
    return watcher.accesses


def _block_number(block: Any, grid: limits.Dim3) -> int:
    try:
        if isinstance(block, tuple):
            return int(np.ravel_multi_index((*block, 0, 0)[: max(3, len(block))], grid, order="F"))
        return int(np.ravel_multi_index((block,), (math.prod(grid),)))
    except (TypeError, ValueError):
        raise GpuLabError(
            f"There is no block {block!r} in a grid of {grid}. Give a blockIdx as a tuple, or a "
            f"number from 0 to {math.prod(grid) - 1}."
        ) from None
