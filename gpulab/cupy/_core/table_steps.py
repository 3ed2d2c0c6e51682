"""The steps of the functions in `table.py`, as CUPTI saw a plain call of each on an H100."""

from gpulab.cupy._core import steps
from gpulab.cupy._core.steps import DEVICE_COPY, KERNEL, MEMSET, READBACK, Steps

# These stand for steps that depend on the size of the array.
CUB_REDUCTION, OWN_REDUCTION = ("CUB reduction",), ("own reduction",)
SORT, SCAN, BLOCK_SUMS = ("sort",), ("scan",), ("block sums",)

_STEPS: dict[str, Steps] = {
    "allclose": KERNEL + OWN_REDUCTION,
    "array_equal": KERNEL + OWN_REDUCTION,
    "array_equiv": KERNEL + OWN_REDUCTION,
    "average": CUB_REDUCTION + KERNEL,
    "bincount": KERNEL + OWN_REDUCTION + READBACK + CUB_REDUCTION + READBACK + MEMSET + 2 * KERNEL,
    "choose": KERNEL + OWN_REDUCTION + READBACK + KERNEL + OWN_REDUCTION + READBACK + KERNEL,
    "corrcoef": 15 * KERNEL,
    "cov": 10 * KERNEL,
    "cross": 9 * KERNEL,
    "delete": KERNEL + MEMSET + BLOCK_SUMS + READBACK + 2 * KERNEL,
    "diag": MEMSET + KERNEL,
    "diagflat": MEMSET + KERNEL,
    "digitize": MEMSET + KERNEL,
    "extract": BLOCK_SUMS + READBACK + 2 * KERNEL,
    "fill_diagonal": 2 * KERNEL,
    "gradient": 2 * KERNEL + DEVICE_COPY + 2 * KERNEL + DEVICE_COPY + 2 * KERNEL + DEVICE_COPY,
    "histogram": (
        2 * CUB_REDUCTION + KERNEL + READBACK + KERNEL + READBACK + KERNEL + READBACK
        + 5 * KERNEL + READBACK + 2 * KERNEL + DEVICE_COPY + MEMSET + 3 * KERNEL + DEVICE_COPY
        + 2 * KERNEL
    ),
    "histogram2d": (
        5 * KERNEL + READBACK + KERNEL + READBACK + KERNEL + READBACK + 5 * KERNEL + READBACK
        + 2 * KERNEL + DEVICE_COPY + KERNEL + MEMSET + 5 * KERNEL + READBACK + MEMSET + 3 * KERNEL
    ),
    "histogramdd": (
        3 * KERNEL + READBACK + KERNEL + READBACK + KERNEL + READBACK + 5 * KERNEL + READBACK
        + 2 * KERNEL + DEVICE_COPY + KERNEL + MEMSET + 5 * KERNEL + READBACK + MEMSET + 3 * KERNEL
    ),
    "indices": 4 * KERNEL,
    "interp": MEMSET + 2 * KERNEL,
    "intersect1d": (
        KERNEL + SORT + 2 * KERNEL + DEVICE_COPY + KERNEL + SCAN + READBACK + 3 * KERNEL
        + DEVICE_COPY + 2 * KERNEL + DEVICE_COPY + 2 * KERNEL + READBACK + 5 * KERNEL + READBACK
        + 2 * KERNEL
    ),
    "isin": 2 * KERNEL + DEVICE_COPY + KERNEL,
    "isneginf": 3 * KERNEL,
    "isposinf": 4 * KERNEL,
    "lexsort": 3 * KERNEL,
    "median": KERNEL + SORT + 4 * KERNEL,
    "nan_to_num": MEMSET + 3 * KERNEL,
    "nanmedian": 4 * KERNEL + SORT + 2 * KERNEL,
    "packbits": MEMSET + KERNEL,
    "pad": MEMSET + KERNEL,
    "percentile": 2 * KERNEL + SORT + 2 * KERNEL,
    "place": BLOCK_SUMS + READBACK + 2 * KERNEL,
    "poly": MEMSET + 7 * KERNEL,
    "polyadd": MEMSET + DEVICE_COPY + KERNEL,
    "polyfit": 8 * KERNEL + 2 * READBACK,
    "polymul": (
        KERNEL + READBACK + KERNEL + READBACK + MEMSET + DEVICE_COPY + KERNEL + MEMSET
        + DEVICE_COPY + 5 * KERNEL
    ),
    "polysub": MEMSET + DEVICE_COPY + KERNEL,
    "polyval": 4 * KERNEL,
    "put_along_axis": 2 * KERNEL,
    "putmask": KERNEL + SCAN + READBACK + 2 * KERNEL,
    "quantile": 2 * KERNEL + SORT + 2 * KERNEL,
    "ravel_multi_index": MEMSET + 6 * KERNEL,
    "roots": 2 * KERNEL + READBACK + 3 * KERNEL + READBACK,
    "searchsorted": MEMSET + KERNEL,
    "select": 2 * KERNEL,
    "setdiff1d": (
        KERNEL + SORT + 2 * KERNEL + DEVICE_COPY + KERNEL + SCAN + READBACK + 3 * KERNEL
        + DEVICE_COPY + 2 * KERNEL + DEVICE_COPY + 2 * KERNEL + READBACK + 3 * KERNEL
        + DEVICE_COPY + 4 * KERNEL + READBACK + KERNEL
    ),
    "setxor1d": (
        KERNEL + SORT + 2 * KERNEL + DEVICE_COPY + KERNEL + SCAN + READBACK + 3 * KERNEL
        + DEVICE_COPY + 2 * KERNEL + DEVICE_COPY + 2 * KERNEL + READBACK + 4 * KERNEL
        + DEVICE_COPY + MEMSET + 4 * KERNEL + READBACK + KERNEL
    ),
    "sort_complex": 2 * KERNEL,
    "trapezoid": 3 * KERNEL + CUB_REDUCTION,
    "tril": 2 * KERNEL,
    "tril_indices": 6 * KERNEL + READBACK + 2 * KERNEL + READBACK + KERNEL,
    "tril_indices_from": 5 * KERNEL + SCAN + READBACK + KERNEL + SCAN + READBACK + KERNEL,
    "trim_zeros": KERNEL + READBACK + KERNEL + READBACK,
    "triu": 2 * KERNEL,
    "triu_indices": 7 * KERNEL + READBACK + 2 * KERNEL + READBACK + KERNEL,
    "triu_indices_from": 6 * KERNEL + SCAN + READBACK + KERNEL + SCAN + READBACK + KERNEL,
    "union1d": 3 * KERNEL + SORT + 2 * KERNEL + DEVICE_COPY + KERNEL + SCAN + READBACK + KERNEL,
    "unique": KERNEL + SORT + 2 * KERNEL + DEVICE_COPY + KERNEL + SCAN + READBACK + KERNEL,
    "unique_all": (
        3 * KERNEL + SORT + 3 * KERNEL + DEVICE_COPY + SCAN + READBACK + KERNEL + SCAN
        + READBACK + 8 * KERNEL + READBACK + KERNEL + DEVICE_COPY + 2 * KERNEL
    ),
    "unique_counts": (
        KERNEL + SORT + 2 * KERNEL + DEVICE_COPY + SCAN + READBACK + KERNEL + BLOCK_SUMS
        + READBACK + KERNEL + DEVICE_COPY + 2 * KERNEL
    ),
    "unique_inverse": 3 * KERNEL + SORT + 3 * KERNEL + DEVICE_COPY + SCAN + READBACK + 6 * KERNEL,
    "unique_values": KERNEL + SORT + 2 * KERNEL + DEVICE_COPY + SCAN + READBACK + KERNEL,
    "unravel_index": KERNEL + OWN_REDUCTION + READBACK + 5 * KERNEL + OWN_REDUCTION + READBACK,
    "unwrap": 18 * KERNEL + DEVICE_COPY,
    "vander": 2 * KERNEL,
}  # fmt: skip
"""A function that is not listed is one kernel."""


def steps_of(name: str, items: int, itemsize: int) -> Steps:
    """What the function `name` issues, if its first array has `items` of `itemsize` bytes."""
    if name not in _STEPS:
        return KERNEL
    sized: dict[Steps, Steps] = {
        CUB_REDUCTION: steps.cub_reduction(items * itemsize),
        OWN_REDUCTION: steps.own_reduction(items),
        SORT: steps.radix_sort(items, itemsize),
        SCAN: steps.scan(items),
        BLOCK_SUMS: steps.block_sums(items),
    }
    return tuple(step for part in _STEPS[name] for step in sized.get((part,), (part,)))
