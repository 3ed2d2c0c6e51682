"""A call's arguments, and the job that they come to once its sources are open."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from gpulab.devices.base import Device
from gpulab.engine.job import Destination, EngineJob
from gpulab.engine.layout import Layout
from gpulab.engine.recipe import Op, Recipe
from gpulab.engine.settings import Settings
from gpulab.engine.sinks import stored_layout
from gpulab.engine.sources import Source, SourceOptions, open_source
from gpulab.errors import GpuLabError
from gpulab.unbacked import HostArray

Place = str | os.PathLike[str] | np.ndarray


class JobRequest(NamedTuple):
    """What `process` was asked to do."""

    sources: Sequence[object]
    """One for each input of the op."""
    op: Op
    options: SourceOptions
    settings: Settings
    out: Place | None
    out_byte_order: str | None
    durable: bool

    def open_sources(self, stack: ExitStack) -> list[Source]:
        return [stack.enter_context(open_source(each, self.options)) for each in self.sources]

    def job(self, device: Device, sources: Sequence[Source]) -> tuple[EngineJob, Layout | None]:
        """The job, and how its result is to be stored. A summary is not stored."""
        recipe, out = self.op._recipe([each.layout for each in sources], device), self.out
        if output := recipe.output:
            result = output.shape, output.encoding.dtype, output.order
            stored = stored_layout(out, *result, self.out_byte_order)
            destination = _destination(device, out, output.order)
            swap = not stored.encoding.stored.isnative
            return make_job(device, recipe, sources, destination, swap), stored
        if out is not None:
            raise GpuLabError(
                f"{type(self.op).__name__} gives a summary, not an array. Leave `out` out."
            )
        return make_job(device, recipe, sources, "summary"), None


def split(source: object, op: Op) -> Sequence[object]:
    """A source for each input of `op`. To an op with one input, a list is one stream."""
    if not isinstance(op, Op):
        raise GpuLabError(
            f"op is {op!r}. Give one from gpulab.ops, with its brackets: ops.Stats(), or "
            "ops.Map(f) for a function of your own."
        )
    if op._sources == 1:
        if isinstance(source, tuple):
            raise GpuLabError(
                f"{type(op).__name__} takes one source, and a tuple is a pair for Saxpy. To read "
                "several files as one stream, give a list: [first, second]."
            )
        return [source]
    if not isinstance(source, tuple | list) or len(source) != op._sources:
        raise GpuLabError(f"{type(op).__name__} takes two sources. Give them as a pair: (x, y).")
    return source


def make_job(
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
