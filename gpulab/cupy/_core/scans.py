"""Running sums and products."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpulab.cupy._core import assignment, kinds
from gpulab.cupy._core.array import ndarray
from gpulab.cupy._core.calls import on_device, run
from gpulab.cupy._core.reductions import integer_total_type

_BLOCK_ITEMS = 1 << 14


def _accumulate(operation: np.ufunc, rows: np.ndarray) -> None:
    """Scan down `rows` in place. A long run of floats is taken in blocks, in double precision."""
    if rows.dtype.char not in "efF" or len(rows) <= _BLOCK_ITEMS:
        operation.accumulate(rows, 0, rows.dtype, rows)
        return
    carry, wide = operation.identity, np.result_type(rows.dtype, np.float64)
    for block in np.array_split(rows, len(rows) // _BLOCK_ITEMS):
        totals = operation(operation.accumulate(block, 0, wide), carry)
        block[...], carry = totals, totals[-1]


def _scan(name: str) -> Callable[..., ndarray]:
    operation = np.add if name.endswith("sum") else np.multiply

    def scan(a: ndarray, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
        a = on_device(a)
        dtype = integer_total_type(a.dtype) if dtype is None else dtype
        item = getattr(np, name)(np.empty(0, a.dtype), dtype=dtype).dtype
        result = assignment.astype(a, item if out is None else out.dtype, "C")
        result = result.reshape(-1) if axis is None or not a.ndim else result
        (along,) = normalize_axis_tuple(axis or 0, result.ndim)

        def in_place(_: np.ndarray, items: np.ndarray) -> None:
            if name.startswith("nan"):
                items[np.isnan(items)] = operation.identity
            _accumulate(operation, np.moveaxis(items, along, 0))

        kind = kinds.SCAN.launching(kernels=2 if axis is None else 1)
        run(f"cupy_{name}", kind, in_place, (result,), (result,), {"length": result.shape[along]})
        return result if out is None else assignment.copy_kernel(result.reshape(out.shape), out)

    return scan


FUNCTIONS = {name: _scan(name) for name in ("cumsum", "cumprod", "nancumsum", "nancumprod")}
