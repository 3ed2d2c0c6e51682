"""`gpulab.load` and `gpulab.process`."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, cast

from numpy.typing import DTypeLike

from gpulab.devices.current import chosen, current
from gpulab.devices.handles import DeviceArray
from gpulab.devices.virtual import VirtualArray
from gpulab.engine import running, small_load
from gpulab.engine.ops.simple import Copy
from gpulab.engine.recipe import Op
from gpulab.engine.releasing import releases_on_failure
from gpulab.engine.request import JobRequest, Place, make_job, split
from gpulab.engine.result import Result
from gpulab.engine.settings import Count, memoized, parse_settings
from gpulab.engine.sinks import check_output, open_sink
from gpulab.engine.sources import SourceOptions, open_source
from gpulab.leniency import always_raised
from gpulab.units import Size

if TYPE_CHECKING:
    from distributed import Client

    from gpulab.engine.sources import Sliceable

    Stream = Place | Sequence[str | os.PathLike[str]] | Sliceable

_settings, _options = memoized(parse_settings), memoized(SourceOptions)


@releases_on_failure
def load(
    source: "Stream",
    *,
    dtype: DTypeLike | None = None,
    byte_order: str | None = None,
    offset: Size = 0,
    count: int | None = None,
    channels: int | None = None,
    channel: int | None = None,
    hdu: int | str | None = None,
    dataset: str | None = None,
    raw: bool = False,
    read_method: str = "pread",
    chunk_size: Size = "auto",
    streams: Count = "auto",
    readers: Count = "auto",
    block_size: Count = "auto",
    memory_budget: Size = "auto",
    progress: bool | str = "auto",
) -> DeviceArray:
    """A whole source on the device, with its shape and in native byte order.

    Blocks until it is there. The result is an array of `gpulab.cupy`, and `.get()` brings it
    back. The sources and settings are those of `process`.
    """
    device = current()
    settings = _settings(chunk_size, streams, readers, block_size, memory_budget)
    options = _options(
        dtype, byte_order, offset, count, channels, channel, hdu, raw, read_method, dataset
    )
    with always_raised(), open_source(source, options) as opened:
        if settings.are_auto and progress in (False, "auto") and small_load.suits(device, opened):
            return _as_cupy(small_load.load(device, opened))
        job = make_job(device, Copy()._recipe([opened.layout], device), [opened], "device")
        plan = running.plan_for(device, job, settings)
        array, target = small_load.allocate(device, opened.layout)
        running.run(device, job, plan, [opened], target, progress)
    return _as_cupy(array)


def _as_cupy(array: DeviceArray) -> DeviceArray:
    if not isinstance(array, VirtualArray):
        return array
    from gpulab.cupy._core.interop import loaded

    return cast(DeviceArray, loaded(array))


@releases_on_failure
def process(
    source: "Stream | tuple[Stream, Stream]",
    op: Op,
    *,
    out: Place | None = None,
    dtype: DTypeLike | None = None,
    byte_order: str | None = None,
    offset: Size = 0,
    count: int | None = None,
    channels: int | None = None,
    channel: int | None = None,
    hdu: int | str | None = None,
    dataset: str | None = None,
    raw: bool = False,
    read_method: str = "pread",
    out_byte_order: str | None = None,
    durable: bool = False,
    resume: bool | str | os.PathLike[str] = False,
    client: "Client | None" = None,
    chunk_size: Size = "auto",
    streams: Count = "auto",
    readers: Count = "auto",
    block_size: Count = "auto",
    memory_budget: Size = "auto",
    progress: bool | str = "auto",
) -> Result:
    """Put a file or array through `op`, a chunk at a time. Blocks until it is done.

    Source: a file (docs/files.md lists the formats), a list of files as one stream, or a NumPy,
    h5py or Zarr array; for `Saxpy`, a pair of any of them.
        dtype, byte_order: what a raw file holds, such as ">f4", or "f4" and "big".
        offset, count: bytes to skip, and items to take.
        channels, channel: how many channels are interleaved, and which one to take.
        hdu, dataset: which image of a FITS file; which array of an HDF5 file or Zarr group.
        raw: read plain bytes, whatever the file looks like.
        read_method: "pread" or "mmap".

    Output: a file appears whole or not at all.
        out: a path (`.npy` gets a header) or an array. Without it, a new array.
        out_byte_order: "big" or "little"; native without it.
        durable: have the file on the disk before returning.

    Long jobs: see docs/long-jobs.md.
        resume: keep a checkpoint, and carry on from one that a killed run left. For a summary,
            it may be the checkpoint's path.
        client: a `dask.distributed.Client`, whose workers each take parts of the job.

    Speed and memory: "auto" picks each from the free memory and the GPU's profile.
        chunk_size: input bytes, rounded down to whole items or frames; at least one.
        streams, readers: CUDA streams, and threads that read.
        block_size: threads in each block of a kernel.
        memory_budget: the most GPU memory to use.
        progress: a bar on standard error; "auto" shows it once a run has taken a second.
    """
    settings = _settings(chunk_size, streams, readers, block_size, memory_budget)
    options = _options(
        dtype, byte_order, offset, count, channels, channel, hdu, raw, read_method, dataset
    )
    request = JobRequest(split(source, op), op, options, settings, out, out_byte_order, durable)
    with always_raised():
        # A dry run predicts the whole job on one GPU, and touches no checkpoint and no cluster.
        if (resume or client is not None) and not ((device := chosen()) and device.dry_run):
            from gpulab.engine.long_jobs.series import process_in_parts

            return process_in_parts(request, resume, client, progress)
        return _process_whole(request, progress)


def _process_whole(request: JobRequest, progress: bool | str) -> Result:
    started, device = time.perf_counter(), current()
    with ExitStack() as stack:
        sources = request.open_sources(stack)
        job, stored = request.job(device, sources)
        job, plan = running.fit(device, job, request.settings)
        sink = None
        # A dry run must not touch a file, but its downloads need to know of a pinned array.
        if stored and (not device.dry_run or job.destination == "pinned"):
            sink = stack.enter_context(open_sink(request.out, stored, request.durable, sources))
        elif stored:
            check_output(request.out, stored, sources)
        partial, seconds = running.run(device, job, plan, sources, sink, progress)
    value, reduction = None, job.recipe.reduction
    if not device.dry_run:
        value = sink.value if sink else reduction and reduction.finish(partial)
    nbytes, wall_seconds = job.stored_bytes(job.recipe.count), time.perf_counter() - started
    return Result(value, seconds, device.basis, device.source, wall_seconds, nbytes, plan)
