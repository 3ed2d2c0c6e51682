"""The caller's own code, on each chunk."""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.devices.base import Device
from gpulab.devices.launches import Launch, LibraryCall, NumbaLaunch
from gpulab.engine.layout import Layout
from gpulab.engine.recipe import Op, Operands, Recipe, same_shape
from gpulab.errors import GpuLabError
from gpulab.kernels.engine.items import ITEM_TYPES, streaming_work
from gpulab.simt import Kernel


@dataclass(frozen=True)
class Map(Op):
    """Apply `f` to each chunk, a flat array. It must give one item for each that it takes.

    `f` is a Numba `kernel(x, out)`, launched with a thread an item; or a function `f(x)`, which is
    given CuPy arrays on a GPU and NumPy arrays otherwise. `dtype` is the result's. Without it, a
    kernel's result has the type of `x`, and a function is tried on an empty array to find out.
    """

    f: Callable[..., np.ndarray]
    dtype: DTypeLike | None = None

    def __post_init__(self) -> None:
        if not (callable(self.f) or self._is_kernel):
            raise GpuLabError(
                f"Map was given {self.f!r}. Give a `@cuda.jit` kernel(x, out), or a function f(x)."
            )
        if not (self._is_kernel or _takes_one_argument(self.f)):
            raise GpuLabError(
                "Map calls a function with one array, and this one cannot be called so. Give a "
                "function f(x), or put `@cuda.jit` above a kernel(x, out)."
            )
        if self.dtype is not None:
            _item_type(self.dtype)

    @property
    def _is_kernel(self) -> bool:
        return isinstance(self.f, Kernel) or hasattr(self.f, "forall")

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        device.synchronize()  # `f` may use device arrays that another stream is still computing
        dtype = layout.encoding.dtype
        if self.dtype is not None:
            result = _item_type(self.dtype)
        else:
            result = dtype if self._is_kernel else _item_type(self._probe(dtype, device))
        launches = _kernel_launches(self.f) if self._is_kernel else self._function_launches
        return Recipe(dtype, layout.count, launches, same_shape(layout, result), in_place=False)

    @np.errstate(all="ignore")
    def _probe(self, dtype: np.dtype, device: Device) -> np.dtype:
        try:
            return self.f(device.array_module.empty(0, dtype)).dtype
        except Exception:
            # `x.max()` fails on no items. If `f` is really broken, its first chunk will say so.
            return dtype

    def _function_launches(self, chunk: Operands) -> list[Launch]:
        x, out = chunk.inputs[0][: chunk.items], chunk.out[: chunk.items]
        blocks = -(-x.size // chunk.block_size)
        # What a function costs cannot be counted, so it is estimated as one pass.
        work = streaming_work(2 * x.size, x.nbytes + out.nbytes, blocks, chunk.block_size)
        name = getattr(self.f, "__name__", "map")
        return [LibraryCall(name, self._apply, self._apply, (x, out), (0, 1), work)]

    def _apply(self, x: np.ndarray, out: np.ndarray) -> None:
        result = self.f(x)
        if not isinstance(result, type(x)) or result.size != x.size:
            shape = f" of shape {result.shape}" if hasattr(result, "shape") else ""
            raise GpuLabError(
                f"Map's function was given {x.size:,} items and returned a "
                f"{type(result).__name__}{shape}. It must return an array like it, with as many."
            )
        if self.dtype is None and not np.can_cast(result.dtype, out.dtype):
            raise GpuLabError(
                f"Map's function returned {result.dtype}, which {out.dtype} cannot hold. Say "
                f"which you want: Map(f, dtype='{result.dtype}')."
            )
        out[...] = result.reshape(-1)


def _takes_one_argument(function: Callable[..., object]) -> bool:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # Many compiled functions do not say.
        return True
    try:
        signature.bind(None)
    except TypeError:
        return False
    return True


def _kernel_launches(function: Any) -> Callable[[Operands], list[Launch]]:
    kernel = Kernel.of(function)

    def launches(chunk: Operands) -> list[Launch]:
        grid = -(-chunk.items // chunk.block_size)
        args = chunk.inputs[0][: chunk.items], chunk.out[: chunk.items]
        return [NumbaLaunch(kernel, (grid, 1, 1), (chunk.block_size, 1, 1), args)]

    return launches


def _item_type(dtype: DTypeLike) -> np.dtype:
    with contextlib.suppress(TypeError, ValueError):
        if np.dtype(dtype) in ITEM_TYPES:
            return np.dtype(dtype)
    raise GpuLabError(
        f"Map cannot give items of type {dtype}. Use a bool, integer, float or complex type in "
        "native byte order; `out_byte_order` sets a file's."
    )
