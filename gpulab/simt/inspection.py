"""`inspect_kernel`: runs a kernel on the CPU and counts the traffic of every warp."""

import math
import numbers
from collections.abc import Callable, Sequence

import numpy as np

from gpulab.errors import GpuLabError, without_our_frames
from gpulab.leniency import always_raised
from gpulab.profiles import Profile, find_profile
from gpulab.simt.frontends import program_for, shape_for, with_device_arrays
from gpulab.simt.report import BlockId, Counts, Report
from gpulab.simt.runtime import limits
from gpulab.simt.runtime.arguments import (
    ArgumentPath,
    DeviceView,
    aligned_copy,
    arrays_in,
    map_arguments,
)
from gpulab.simt.runtime.counting import Counters
from gpulab.simt.runtime.launcher import Launcher
from gpulab.simt.runtime.recording import RecordingFull, WarpAccess, WarpRecorder
from gpulab.simt.runtime.scheduling import Schedule


def inspect_kernel(
    kernel: object, grid: object, block: object, *args: object, shared_bytes: int = 0
) -> Report:
    """`gpulab.inspect_kernel` with no device: it counts every warp, for the default profile."""
    return inspect_launch(kernel, grid, block, args, shared_bytes, find_profile(), on_host)


@without_our_frames
@always_raised()
def inspect_launch(
    kernel: object,
    grid: object,
    block: object,
    args: Sequence[object],
    shared_bytes: int,
    profile: Profile,
    fetch: Callable[[object], object],
    *,
    dry_run: bool = False,
) -> Report:
    """Run a launch on copies of its arrays. `fetch` brings a device array to the host."""
    given = with_device_arrays(kernel, args)
    inputs = copies(map_arguments(given, lambda _, argument: fetch(argument)), dry_run=dry_run)

    def launcher_on(arrays: Sequence[object]) -> Launcher:
        return Launcher(program, *shape, arrays, shared_bytes, dry_run=dry_run)

    def watch(chosen: BlockId, warp: int) -> list[WarpAccess]:
        return _watch(launcher_on(inputs if dry_run else copies(inputs)), chosen, warp, dry_run)

    outputs = inputs if dry_run else copies(inputs)
    shape = shape_for(kernel, grid, block, shared_bytes)
    program = program_for(kernel, outputs)
    launcher = launcher_on(outputs)
    counter = launcher.run(Counters, exact=not dry_run)
    if not dry_run:
        _copy_back(launcher, outputs, args)
    by_line = counter.lines()
    ordered = sorted(by_line, key=lambda line: (line.file, line.number))
    return Report(
        program.name,
        *shape,
        Counts.total(*by_line.values()),
        {line: counts for line in ordered if (counts := Counts.total(by_line[line])).rows()},
        launcher.flags(),
        launcher.work(counter),
        watch,
        profile,
        dry_run,
        counter.work_by_line(launcher.blocks, launcher.threads, launcher.shared_bytes),
        program.debug.listings,
        program.debug.assembly,
        program.dialect,
    )


def _copy_back(launcher: Launcher, outputs: Sequence[object], args: Sequence[object]) -> None:
    results = dict(arrays_in(outputs))
    for place, array in arrays_in(args):
        if (
            isinstance(array, np.ndarray)
            and array.flags.writeable
            and launcher.buffers[place].is_changed()
        ):
            array[...] = results[place]


def on_host(argument: object) -> object:
    """A device array, Numba's or CuPy's, as a NumPy array."""
    download = getattr(argument, "copy_to_host", None) or getattr(argument, "get", None)
    return download() if download and hasattr(argument, "shape") else argument


def copies(args: Sequence[object], *, dry_run: bool = False) -> tuple[object, ...]:
    """`args` with each array copied, strides and all. An array given twice is copied once.

    A dry run writes nothing, and copies only to align, which a `DeviceView` does not need.
    """
    made: dict[int, np.ndarray] = {}

    def copy(place: ArgumentPath, argument: object) -> object:
        if dry_run and isinstance(argument, DeviceView):
            return argument
        if isinstance(argument, np.ndarray | np.void) and id(argument) not in made:
            made[id(argument)] = aligned_copy(np.asanyarray(argument))
        return made.get(id(argument), argument)

    return map_arguments(args, copy)


@always_raised()
def _watch(launcher: Launcher, block: BlockId, warp: int, dry_run: bool) -> list[WarpAccess]:
    number = _block_number(block, launcher.grid)
    sample = Schedule().sample(launcher.blocks, launcher.threads)[0].tolist()
    if dry_run and number not in sample:
        raise GpuLabError(
            f"This report is from a dry run, which ran only blocks {', '.join(map(str, sample))}. "
            "Choose one of them, or inspect a smaller launch outside the dry run."
        )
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
