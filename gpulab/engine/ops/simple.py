"""The op that changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpulab.devices.base import Device
from gpulab.engine.layout import Layout
from gpulab.engine.recipe import Op, Recipe, same_shape


@dataclass(frozen=True)
class Copy(Op):
    """A copy through the GPU, decoded: it has native byte order unless the caller asks."""

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        dtype = layout.encoding.dtype
        return Recipe(dtype, layout.count, lambda chunk: [], same_shape(layout, dtype))
