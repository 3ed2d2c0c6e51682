"""One call to the engine: where its chunks come from, what is done to them, and where they go."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import Launch
from gpulab.engine.decoding import Pass, passes, uploaded_dtype
from gpulab.engine.layout import Encoding
from gpulab.engine.recipe import Operands, Recipe
from gpulab.kernels.engine import decode

Destination = Literal["file", "array", "pinned", "device", "summary"]
"""`device` is for `load`, and `summary` for an op with no output."""


class ChunkWork(NamedTuple):
    """What the GPU does for one chunk. Its arrays are bytes, cut to the chunk's true length."""

    uploads: list[DeviceArray]
    """Where each source's bytes go."""
    launches: list[Launch]
    result: DeviceArray


@dataclass(frozen=True)
class EngineJob:
    """All that a plan depends on, known before anything is allocated."""

    recipe: Recipe
    encodings: tuple[Encoding, ...]
    staged: tuple[bool, ...]
    """For each source: its bytes pass through the pinned ring, not being pinned already."""
    preadable: bool
    """There is one source, and it is a file to be read with `pread`."""
    destination: Destination
    swap_output: bool = False

    @cached_property
    def _passes(self) -> list[list[Pass]]:
        return [passes(encoding, self.recipe.dtype) for encoding in self.encodings]

    @cached_property
    def item_bytes(self) -> int:
        """Stored bytes an item, in the widest source: what `chunk_size` is counted in."""
        return max(encoding.stride_bytes for encoding in self.encodings)

    @property
    def downloads(self) -> bool:
        return self.destination in ("file", "array", "pinned")

    @property
    def writes(self) -> bool:
        """Whether results pass through the pinned ring."""
        return self.destination in ("file", "array")

    @property
    def has_kernels(self) -> bool:
        """Only a `load` of native items is sure to have none."""
        return self.destination != "device" or any(self._passes)

    @property
    def tunable(self) -> bool:
        """Whether the compiled loop could run it. It reads one file and downloads nothing."""
        return self.preadable and not self.downloads

    @property
    def resident_bytes(self) -> int:
        """The array that `load` leaves on the device."""
        return self.result_bytes(self.recipe.count) if self.destination == "device" else 0

    def stored_bytes(self, items: int) -> int:
        """What `items` from each source come to."""
        return items * sum(encoding.stride_bytes for encoding in self.encodings)

    def result_bytes(self, items: int) -> int:
        """The size of the results for the first `items`."""
        recipe = self.recipe
        size = recipe.output.encoding.dtype.itemsize if recipe.output else 0
        return -(-items // recipe.frame) * recipe.results_per_frame * size

    def host_buffers(self, items: int) -> list[int]:
        """Bytes in one slot of the pinned ring: a buffer for each source, then one for results."""
        sources = zip(self.encodings, self.staged, strict=True)
        sizes = [items * encoding.stride_bytes * staged for encoding, staged in sources]
        return [*sizes, self.result_bytes(items) * self.writes]

    def device_buffers(self, items: int) -> list[int]:
        """Bytes in one set of device buffers, in the order that `work` takes them."""
        sizes = []
        for encoding, steps in zip(self.encodings, self._passes, strict=True):
            sizes.append(items * encoding.stride_bytes)
            sizes += [items * step.dtype.itemsize for step in steps if not step.in_place]
        if not self.recipe.in_place:
            sizes.append(self.result_bytes(items))
        if self.destination == "device":
            sizes[-1] = 0  # The chunk's own part of the array stands in for it.
        return [*sizes, self.recipe.scratch_bytes(items)]

    def work(
        self, buffers: Sequence[DeviceArray], items: int, buffer: int, turn: int, block_size: int
    ) -> ChunkWork:
        """Decode, apply the op, and put the result in the byte order to be stored."""
        spare, recipe = iter(buffers), self.recipe
        uploads, inputs = [], []
        launches: list[Launch] = []
        for encoding, steps in zip(self.encodings, self._passes, strict=True):
            raw = next(spare)
            uploads.append(raw[: items * encoding.stride_bytes])
            x = uploads[-1].view(uploaded_dtype(encoding))
            whole = _decode(steps, x, raw, spare, items, block_size, launches)
            inputs.append(whole.view(recipe.dtype))
        dtype = recipe.output.encoding.dtype if recipe.output else recipe.dtype
        out = inputs[-1] if recipe.in_place else next(spare).view(dtype)
        launches += recipe.launches(
            Operands(inputs, items, out, next(spare), buffer, turn, block_size)
        )
        result = out[: self.result_bytes(items) // dtype.itemsize]
        if self.swap_output:
            launches.append(decode.swap_bytes(result, block_size))
        return ChunkWork(uploads, launches, result.view(np.uint8))


def _decode(
    steps: list[Pass],
    x: DeviceArray,
    whole: DeviceArray,
    spare: Iterator[DeviceArray],
    items: int,
    block_size: int,
    launches: list[Launch],
) -> DeviceArray:
    """Append each pass over `x`, the used part of `whole`. Returns the buffer that they end in."""
    for step in steps:
        whole = whole if step.in_place else next(spare)
        out = whole.view(step.dtype)[:items]
        launches.append(step.launch(*((x,) if step.in_place else (x, out)), block_size))
        x = out
    return whole
