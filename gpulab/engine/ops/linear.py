"""Scale and add."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.launches import Launch
from gpulab.engine.layout import Layout
from gpulab.engine.recipe import Op, Operands, Recipe, same_shape
from gpulab.errors import GpuLabError
from gpulab.kernels.engine import linear


@dataclass(frozen=True)
class Axpb(Op):
    """`a * x + b`. Floats keep their precision; integers give float64, as in NumPy."""

    a: complex
    b: complex

    def __post_init__(self) -> None:
        _check_numbers(self, "a", "b")

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        dtype = _result_type(layouts, self.a, self.b)

        def launches(chunk: Operands) -> list[Launch]:
            return [linear.axpb(chunk.inputs[0][: chunk.items], self.a, self.b, chunk.block_size)]

        return Recipe(dtype, layout.count, launches, same_shape(layout, dtype))


@dataclass(frozen=True)
class Saxpy(Op):
    """`a * x + y`, where the source is the pair `(x, y)`. Neither is changed."""

    a: complex

    _sources = 2

    def __post_init__(self) -> None:
        _check_numbers(self, "a")

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        layout, dtype = _common_layout(*layouts), _result_type(layouts, self.a)

        def launches(chunk: Operands) -> list[Launch]:
            x, y = (buffer[: chunk.items] for buffer in chunk.inputs)
            return [linear.saxpy(x, y, self.a, chunk.block_size)]

        return Recipe(dtype, layout.count, launches, same_shape(layout, dtype))


def _check_numbers(op: Op, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(op, name), numbers.Complex):
            raise GpuLabError(
                f"{type(op).__name__}'s {name} is {value!r}. Give one number, such as 2.0."
            )
        try:
            complex(value)
        except OverflowError:
            raise GpuLabError(
                f"{type(op).__name__}'s {name} is too large for a float. Give one under 1.8e308."
            ) from None


def _result_type(layouts: Sequence[Layout], *scalars: complex) -> np.dtype:
    """A scalar's own precision is ignored, so 2, 2.0 and np.float64(2) give the same result."""
    kind = 0.0 if all(isinstance(scalar, numbers.Real) for scalar in scalars) else 0j
    return np.result_type(*(np.result_type(each.encoding.dtype, kind) for each in layouts))


def _common_layout(x: Layout, y: Layout) -> Layout:
    """A raw file has no shape, so it pairs with any source in C order that has as many items."""
    if x.count != y.count or (x.shape != y.shape and 1 not in (len(x.shape), len(y.shape))):
        raise GpuLabError(
            f"Saxpy pairs its sources item by item, but x has shape {x.shape} and y has "
            f"{y.shape}. Give two of one shape, or take as many from each with `count`."
        )
    _check_rows_pair_up(x.cut_from or x, y.cut_from or y)
    return x if len(x.shape) >= len(y.shape) else y


def _check_rows_pair_up(x: Layout, y: Layout) -> None:
    if x.order != y.order and (x.has_rows or y.has_rows):
        raise GpuLabError(
            "One of Saxpy's sources is in Fortran order and the other in C order, so their items "
            "do not pair up. Save one again with np.ascontiguousarray."
        )
    inner = slice(-1) if x.order == "F" else slice(1, None)
    if x.has_rows and y.has_rows and x.shape[inner] != y.shape[inner]:
        raise GpuLabError(
            f"Saxpy's sources have shapes {x.shape} and {y.shape}, so their first items do not "
            "pair up. Give slices of one shape, as of np.load(path, mmap_mode='r')."
        )
