"""`inspect_kernel`: runs a kernel on the CPU and counts the traffic of every warp."""

import math
import numbers
from collections.abc import Callable, Sequence

import numpy as np

from gpulab.errors import GpuLabError
from gpulab.simt.numba.arguments import check_arguments
from gpulab.simt.numba.frontend import program_for
from gpulab.simt.numba.kernel import Kernel
from gpulab.simt.report import BlockId, Counts, Report
from gpulab.simt.runtime import limits
from gpulab.simt.runtime.arguments import ArgumentPath, aligned_copy, arrays_in, map_arguments
from gpulab.simt.runtime.counting import Counters
from gpulab.simt.runtime.launcher import Launcher
from gpulab.simt.runtime.recording import RecordingFull, WarpAccess, WarpRecorder


def inspect_kernel(
    kernel: object, grid: object, block: object, *args: object, shared_bytes: int = 0
) -> Report:
    """Run `kernel[grid, block](*args)` on the CPU, and report on its memory traffic.

    As in a launch, each NumPy array is copied to an aligned allocation of its own, and gets the
    result if the kernel ends without a fault. A device array is copied and left as it is.
    Raises `RaceError` or `KernelError` at the first fault. No GPU is needed, or used.
    """
    check_arguments(args)
    inputs = _copies(map_arguments((*args, *Kernel.of(kernel).device_arrays), _on_host))
    outputs = _copies(inputs)
    try:
        shape = limits.launch_shape(grid, block, shared_bytes)
        program = program_for(kernel, outputs)
        launcher = Launcher(program, *shape, outputs, shared_bytes)
        counter = launcher.run(Counters, exact=True)
    except GpuLabError as error:
        error.__traceback__ = None  # As in a launch, the interpreter's frames are left out.
        raise
    results = dict(arrays_in(outputs))
    for place, array in arrays_in(args):
        if (
            isinstance(array, np.ndarray)
            and array.flags.writeable
            and launcher.buffers[place].is_changed()
        ):
            array[...] = results[place]

    def watch(chosen: BlockId, warp: int) -> list[WarpAccess]:
        again = Launcher(program, *shape, _copies(inputs), shared_bytes)
        return _watch(again, chosen, warp)

    return _report(launcher, counter, watch)


def _report(
    launcher: Launcher, counter: Counters, watch: Callable[[BlockId, int], list[WarpAccess]]
) -> Report:
    by_line = counter.lines()
    ordered = sorted(by_line, key=lambda line: (line.file, line.number))
    lines = {line: counts for line in ordered if (counts := Counts.total(by_line[line])).rows()}
    return Report(
        launcher.program.name,
        launcher.grid,
        launcher.block,
        Counts.total(*by_line.values()),
        lines,
        launcher.flags(),
        launcher.work(counter),
        watch,
    )


def _on_host(place: ArgumentPath, argument: object) -> object:
    """A device array, Numba's or CuPy's, as a NumPy array."""
    download = getattr(argument, "copy_to_host", None) or getattr(argument, "get", None)
    return download() if download and hasattr(argument, "shape") else argument


def _copies(args: Sequence[object]) -> tuple[object, ...]:
    """`args` with each array copied, strides and all. An array given twice is copied once."""
    copies: dict[int, np.ndarray] = {}

    def copy(place: ArgumentPath, argument: object) -> object:
        if isinstance(argument, np.ndarray | np.void) and id(argument) not in copies:
            copies[id(argument)] = aligned_copy(np.asarray(argument))
        return copies.get(id(argument), argument)

    return map_arguments(args, copy)


def _watch(launcher: Launcher, block: BlockId, warp: int) -> list[WarpAccess]:
    number = _block_number(block, launcher.grid)
    warps = -(-launcher.threads // limits.WARP_THREADS)
    if not isinstance(warp, numbers.Integral) or not 0 <= warp < warps:
        raise GpuLabError(f"There is no warp {warp!r}. Each block has warps 0 to {warps - 1}.")
    try:
        recorder = launcher.run(
            lambda: WarpRecorder(number, warp), exact=True, quiet=True, last=number
        )
    except RecordingFull as full:
        return full.accesses
    return recorder.accesses


def _block_number(block: BlockId, grid: limits.Dim3) -> int:
    try:
        if isinstance(block, tuple):
            return int(np.ravel_multi_index((*block, 0, 0)[: max(3, len(block))], grid, order="F"))
        return int(np.ravel_multi_index((block,), (math.prod(grid),)))
    except (TypeError, ValueError):
        raise GpuLabError(
            f"There is no block {block!r} in a grid of {grid}. Give a blockIdx as a tuple, or a "
            f"number from 0 to {math.prod(grid) - 1}."
        ) from None
