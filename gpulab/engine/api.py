"""`gpulab.load` and `gpulab.process`."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.devices.base import Device
from gpulab.devices.current import current
from gpulab.devices.handles import DeviceArray
from gpulab.engine import running
from gpulab.engine.job import Destination, EngineJob
from gpulab.engine.ops.simple import Copy
from gpulab.engine.recipe import Op, Recipe
from gpulab.engine.releasing import releases_on_failure
from gpulab.engine.result import Result
from gpulab.engine.settings import Count, parse_settings
from gpulab.engine.sinks import check_output, open_sink
from gpulab.engine.sources import Source, SourceOptions, open_source
from gpulab.errors import GpuLabError
from gpulab.unbacked import HostArray, Order
from gpulab.units import Size

Place = str | os.PathLike[str] | np.ndarray


@releases_on_failure
def load(
    source: Place,
    *,
    dtype: DTypeLike | None = None,
    byte_order: str | None = None,
    offset: Size = 0,
    count: int | None = None,
    channels: int | None = None,
    channel: int | None = None,
    hdu: int | str | None = None,
    raw: bool = False,
    read_method: str = "pread",
    chunk_size: Size = "auto",
    streams: Count = "auto",
    readers: Count = "auto",
    block_size: Count = "auto",
    memory_budget: Size = "auto",
    progress: bool | str = "auto",
) -> DeviceArray:
    """A whole file or array on the device, with its shape and in native byte order.

    Blocks until it is there. On a GPU the result is a CuPy array; on either device, `.get()`
    brings it back. The settings are those of `process`.
    """
    device = current()
    settings = parse_settings(chunk_size, streams, readers, block_size, memory_budget)
    options = SourceOptions(
        dtype, byte_order, offset, count, channels, channel, hdu, raw, read_method
    )
    with open_source(source, options) as opened:
        layout = opened.layout
        job = _job(device, Copy()._recipe([layout], device), [opened], "device")
        plan = running.plan_for(device, job, settings)
        array = device.allocate_result(layout.shape, layout.encoding.dtype, layout.order)
        running.run(device, job, plan, [opened], _flat_bytes(array, layout.order), progress)
    return array


@releases_on_failure
def process(
    source: Place | tuple[Place, Place],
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
    raw: bool = False,
    read_method: str = "pread",
    out_byte_order: str | None = None,
    durable: bool = False,
    chunk_size: Size = "auto",
    streams: Count = "auto",
    readers: Count = "auto",
    block_size: Count = "auto",
    memory_budget: Size = "auto",
    progress: bool | str = "auto",
) -> Result:
    """Put a file or array through `op`, a chunk at a time. Blocks until it is done.

    Source: a raw, `.npy`, WAV or FITS file, or a NumPy array; for `Saxpy`, a pair of them.
        dtype, byte_order: what a raw file holds, such as ">f4", or "f4" and "big".
        offset, count: bytes to skip, and items to take.
        channels, channel: how many channels are interleaved, and which one to take.
        hdu: which image of a FITS file.
        raw: read plain bytes, whatever the file looks like.
        read_method: "pread" or "mmap".

    Output: a file appears whole or not at all.
        out: a path (`.npy` gets a header) or an array. Without it, a new array.
        out_byte_order: "big" or "little"; native without it.
        durable: have the file on the disk before returning.

    Speed and memory: "auto" picks each from the free memory and the GPU's profile.
        chunk_size: input bytes, rounded down to whole items or frames; at least one.
        streams, readers: CUDA streams, and threads that read.
        block_size: threads in each block of a kernel.
        memory_budget: the most GPU memory to use.
        progress: a bar on standard error; "auto" shows it once a run has taken a second.
    """
    started, device = time.perf_counter(), current()
    settings = parse_settings(chunk_size, streams, readers, block_size, memory_budget)
    options = SourceOptions(
        dtype, byte_order, offset, count, channels, channel, hdu, raw, read_method
    )
    with ExitStack() as stack:
        sources = [stack.enter_context(open_source(each, options)) for each in _split(source, op)]
        recipe = op._recipe([each.layout for each in sources], device)
        if output := recipe.output:
            result = out, output.shape, output.encoding.dtype, output.order
            how: dict[str, Any] = {"byte_order": out_byte_order, "durable": durable}
            stored = check_output(*result, **how, sources=sources)
            destination = _destination(device, out, output.order)
            job = _job(device, recipe, sources, destination, swap_output=not stored.isnative)
        elif out is None:
            job = _job(device, recipe, sources, "summary")
        else:
            raise GpuLabError(f"{op} gives a summary, not an array. Leave `out` out.")
        plan = running.plan_for(device, job, settings)
        sink, has_result = None, not device.dry_run
        # A dry run must not touch a file, but its downloads need to know of a pinned array.
        if output and (has_result or job.destination == "pinned"):
            sink = stack.enter_context(open_sink(*result, **how, sources=sources))
        partial, seconds = running.run(device, job, plan, sources, sink, progress)
    value = None
    if has_result:
        value = sink.value if sink else recipe.reduction and recipe.reduction.value([partial])
    nbytes = job.stored_bytes(recipe.count)
    wall_seconds = time.perf_counter() - started
    return Result(value, seconds, device.basis, device.source, wall_seconds, nbytes, plan)


def _split(source: object, op: Op) -> Sequence[object]:
    if not isinstance(op, Op):
        raise GpuLabError(
            f"op is {op!r}. Give one from gpulab.ops, with its brackets: ops.Stats(), or "
            "ops.Map(f) for a function of your own."
        )
    if op._sources == 1:
        return [source]
    if not isinstance(source, tuple | list) or len(source) != op._sources:
        raise GpuLabError(f"{type(op).__name__} takes two sources. Give them as a pair: (x, y).")
    return source


def _job(
    device: Device,
    recipe: Recipe,
    sources: Sequence[Source],
    destination: Destination,
    swap_output: bool = False,
) -> EngineJob:
    return EngineJob(
        recipe,
        encodings=tuple(each.layout.encoding for each in sources),
        staged=tuple(each.stored is None or not device.is_pinned(each.stored) for each in sources),
        preadable=all(each.preadable for each in sources),
        destination=destination,
        swap_output=swap_output,
    )


def _destination(device: Device, out: Place | None, order: str) -> Destination:
    if not isinstance(out, HostArray):
        return "array" if out is None else "file"
    in_order = out.flags.f_contiguous if order == "F" else out.flags.c_contiguous
    return "pinned" if in_order and device.is_pinned(out) else "array"


def _flat_bytes(array: DeviceArray, order: Order) -> DeviceArray:
    return array.reshape(-1, order=order).view(np.uint8)
