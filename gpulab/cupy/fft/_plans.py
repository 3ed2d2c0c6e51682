"""cuFFT's plans. Each does one size and type of transform, and holds scratch memory for it."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Literal, Self

import numpy as np

from gpulab.cupy._core import allocator, kinds
from gpulab.cupy._core.array import allocate, ndarray
from gpulab.cupy._libraries import run

CUFFT_FORWARD, CUFFT_INVERSE = -1, 1
CUFFT_C2C, CUFFT_R2C, CUFFT_C2R = 0x29, 0x2A, 0x2C
CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D = 0x69, 0x6A, 0x6C

TYPES = {
    CUFFT_C2C: "FF",
    CUFFT_R2C: "fF",
    CUFFT_C2R: "Ff",
    CUFFT_Z2Z: "DD",
    CUFFT_D2Z: "dD",
    CUFFT_Z2D: "Dd",
}
"""The dtypes of each type's input and output."""

_ONE_PASS = 16384
"""On an H100, an axis of up to so many points takes one kernel, and needs no scratch."""

_entered: ContextVar["FftPlan | None"] = ContextVar("plan", default=None)


def get_current_plan() -> "FftPlan | None":
    """The plan whose `with` block is running."""
    return _entered.get()


class FftPlan:
    """`batch` transforms of `shape` points each. Inside `with plan:`, the FFT functions use it."""

    gpus = None

    def __init__(self, shape: tuple[int, ...], fft_type: int, batch: int) -> None:
        self.shape, self.fft_type, self.batch = shape, fft_type, batch
        points = batch * math.prod(shape) if max(shape) > _ONE_PASS else 0
        self.work_area = allocator.alloc(points * np.dtype(TYPES[fft_type][0]).itemsize)

    def __enter__(self) -> Self:
        self._token = _entered.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _entered.reset(self._token)

    def _axes(self, a: ndarray) -> tuple[int, ...]:
        return (-1,)

    def get_output_array(self, a: ndarray, order: Literal["C", "F"] = "C") -> ndarray:
        """An empty array for the transform of `a`."""
        given, made = list(TYPES[self.fft_type])
        shape, points = list(a.shape), self.shape[-1]
        if given != made:
            shape[self._axes(a)[-1]] = points if made.islower() else points // 2 + 1
        return allocate(tuple(shape), made, order)

    def fft(self, a: ndarray, out: ndarray, direction: int) -> None:
        """Transform `a` into `out`. Neither direction divides by the number of points."""
        if a.dtype.char + out.dtype.char != TYPES[self.fft_type]:
            raise ValueError(f"The plan does not transform {a.dtype} into {out.dtype}.")
        function: Callable[..., np.ndarray]
        if a.dtype.kind == "f":
            function = partial(np.fft.rfftn, norm="backward")
        elif out.dtype.kind == "f":
            function = partial(np.fft.irfftn, norm="forward")
        elif direction == CUFFT_INVERSE:
            function = partial(np.fft.ifftn, norm="forward")
        else:
            function = partial(np.fft.fftn, norm="backward")
        length, axes = math.prod(self.shape), self._axes(a)

        def transform(values: np.ndarray) -> np.ndarray:
            if len(axes) > 1:
                return function(values, self.shape, axes)
            return function(values.reshape(self.batch, -1), self.shape, axes).reshape(out.shape)

        flops = (5 if a.dtype == out.dtype else 2.5) * self.batch * length * math.log2(length)
        passes = sum(1 + (points > _ONE_PASS) for points in self.shape)
        unpacks = a.dtype != out.dtype and self.shape[-1] > _ONE_PASS
        kind = kinds.FFT.launching(kernels=passes + unpacks)
        run("cufft", kind, transform, [a], [out], length=length, axes=len(axes), flops=flops)


class Plan1d(FftPlan):
    """Transforms of `nx` points along the last axis."""

    def __init__(self, nx: int, fft_type: int, batch: int, devices: None = None) -> None:
        super().__init__((nx,), fft_type, batch)
        self.nx, self.key = nx, (nx, fft_type, batch, devices)


class PlanNd(FftPlan):
    """Transforms over two or three neighbouring axes. `get_fft_plan` makes one."""

    def __init__(
        self, shape: tuple[int, ...], fft_type: int, batch: int, axes: tuple[int, ...], order: str
    ) -> None:
        super().__init__(shape, fft_type, batch)
        self.axes, self.order, self.key = axes, order, (shape, fft_type, batch, axes, order)

    def _axes(self, a: ndarray) -> tuple[int, ...]:
        return self.axes
