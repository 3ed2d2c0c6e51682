"""`cuda.reduce`: an array's items joined to one by a function of two."""

import operator
from collections.abc import Callable

import numpy as np

from gpulab.cuda.arrays import DeviceNDArray, as_cuda_array, is_cuda_array
from gpulab.cuda.launching import Dispatcher, jit
from gpulab.cuda.memory import device_array, to_device
from gpulab.cuda.streams import StreamOrZero
from gpulab.errors import GpuLabError
from gpulab.simt import names as cuda

_THREADS = 256
_MOST_BLOCKS = 256


class ReductionKernel:
    """A decorator that makes a function of two items into one of a whole array.

    The items are joined in no fixed order, so the function must be associative and commutative.
    """

    def __init__(self, functor: Callable[..., object]) -> None:
        if not callable(functor):
            raise GpuLabError(f"{functor!r} cannot join two items. Give a function of two.")
        self._join = functor if isinstance(functor, Dispatcher) else jit(functor, device=True)
        self._kernels: dict[np.dtype, Dispatcher] = {}

    def __call__(
        self,
        arr: object,
        size: int | None = None,
        res: DeviceNDArray | None = None,
        init: object = 0,
        stream: StreamOrZero = 0,
    ) -> object:
        """Join `init` and the first `size` items of `arr`.

        Blocks and gives the result, or with `res` leaves it in `res[0]` and does not block.
        """
        if res is not None and not is_cuda_array(res):
            raise GpuLabError("res must be a device array. Leave it out to get the result itself.")
        items = one_dimension(arr, stream)
        try:
            items = items if size is None else items[: operator.index(size)]
            start = items.dtype.type(init)
        except (OverflowError, TypeError, ValueError):
            raise GpuLabError(
                f"size is {size!r} and init is {init!r}. Give a whole number and a {items.dtype}."
            ) from None
        if not items.size:
            return start
        if res is None:
            return self.join_all(items, start, stream).getitem(0, stream)
        as_cuda_array(res, sync=False)[:1].copy_to_device(
            self.join_all(items, start, stream), stream
        )
        return None

    def join_all(
        self, items: DeviceNDArray, init: np.generic | None, stream: StreamOrZero
    ) -> DeviceNDArray:
        """An array of one item: the result. One launch leaves a result for each block to join."""
        if items.dtype not in self._kernels:
            self._kernels[items.dtype] = _kernel(self._join, items.dtype.type)
        while True:
            blocks = min(-(-items.size // _THREADS), _MOST_BLOCKS)
            results = device_array(blocks, items.dtype, stream=stream)
            with_init = blocks == 1 and init is not None
            self._kernels[items.dtype][blocks, _THREADS, stream](
                items, results, init if with_init else items.dtype.type(0), with_init
            )
            if blocks == 1:
                return results
            items = results


Reduce = reduce = ReductionKernel
"""Numba's names for it."""


def one_dimension(array: object, stream: StreamOrZero) -> DeviceNDArray:
    """What is to be reduced, on the device."""
    items = to_device(array, stream)
    if items.ndim != 1 or items.dtype.kind not in "biufc":
        raise GpuLabError(
            f"A reduction takes numbers in one dimension, not an array of {items.dtype} and shape "
            f"{items.shape}. Use array.ravel(), or write a kernel."
        )
    return items


def _kernel(join: Callable[..., object], item: type[np.generic]) -> Dispatcher:
    @jit
    def reduce(items: np.ndarray, results: np.ndarray, init: np.generic, with_init: bool) -> None:
        totals = cuda.shared.array(_THREADS, item)
        thread, first = cuda.threadIdx.x, cuda.grid(1)
        if first < items.size:
            total = items[first]
            for i in range(first + cuda.gridsize(1), items.size, cuda.gridsize(1)):
                total = join(total, items[i])
            totals[thread] = total
        half = _THREADS // 2
        while half:
            cuda.syncthreads()
            if thread < half and first + half < items.size:
                totals[thread] = join(totals[thread], totals[thread + half])
            half //= 2
        if thread == 0:
            if with_init:
                totals[0] = join(totals[0], init)
            results[cuda.blockIdx.x] = totals[0]

    return reduce
