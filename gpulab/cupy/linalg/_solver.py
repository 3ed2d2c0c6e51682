"""What all calls to cuSOLVER share: their types, their work, and their silence about failure."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar

import numpy as np
from numpy.linalg import LinAlgError

from gpulab.cupy._core import kinds
from gpulab.cupy._core.array import Layout, adopted, allocate, ndarray
from gpulab.cupy._libraries import items, run
from gpulab.errors import needing_device_array

_FLOPS = {
    "potrf": 1 / 3,
    "getrf": 2 / 3,
    "gesv": 2 / 3,
    "inv": 8 / 3,
    "geqrf": 8 / 3,
    "eigh": 9,
    "gesvd": 21,
    "eig": 25,
}
"""The textbook count for a matrix of side n, in units of n cubed."""

_WAITS = {"eigh": 1, "eig": 1, "gesvd": 2}
"""The routines that iterate read numbers back, so they block the host."""

_on_failure = ContextVar("linalg", default="ignore")


def geterr() -> dict[str, str | None]:
    """How errors are treated. Only those of `linalg` can be noticed at all."""
    return dict.fromkeys(["divide", "over", "under", "invalid"]) | {"linalg": _on_failure.get()}


def seterr(*, linalg: str | None = None, **others: str | None) -> dict[str, str | None]:
    """With `linalg="raise"`, each solver waits for its status. Returns the settings before."""
    if any(others.values()) or linalg not in (None, "ignore", "raise"):
        raise NotImplementedError("CuPy can only set linalg='ignore' or linalg='raise'.")
    before = geterr()
    _on_failure.set(linalg or _on_failure.get())
    return before


@contextlib.contextmanager
def errstate(**settings: str | None) -> Iterator[None]:
    """`seterr`, for the length of a block."""
    before = seterr(**settings)
    try:
        yield
    finally:
        seterr(**before)


def require_matrices(a: ndarray, square: bool = True) -> None:
    if not isinstance(adopted(a), ndarray):
        raise needing_device_array(
            LinAlgError("cupy.linalg takes only device arrays. Upload with cupy.asarray.")
        )
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        what = "a square matrix" if square else "a matrix"
        raise LinAlgError(f"Expected {what}, or a stack of them, but the shape is {a.shape}.")


def common_type(*arrays: ndarray) -> np.dtype:
    """The type in which cuSOLVER works on these arrays."""
    if any(array.dtype == np.float16 for array in arrays):
        raise TypeError("cupy.linalg has no float16. Convert with .astype(cupy.float32).")
    return np.result_type(*(a.dtype if a.dtype.kind in "fc" else np.float64 for a in arrays))


def real_type(dtype: np.dtype) -> np.dtype:
    return np.dtype(dtype.char.lower())


def call(
    routine: str, function: Callable[..., object], inputs: Sequence[ndarray], *results: Layout
) -> tuple[ndarray, ...]:
    """Apply a NumPy function to a stack of matrices, as the cuSOLVER `routine` would.

    A matrix that NumPy refuses, such as a singular one, gets NaN and no error: to learn of the
    failure, the host would have to wait for the GPU.
    """
    outputs = tuple(allocate(*layout) for layout in results)
    *stack, rows, columns = inputs[0].shape
    checked = _on_failure.get() == "raise"

    def solved(*arrays: np.ndarray) -> object:
        arrays = tuple(a.astype(np.result_type(a, np.float64), copy=False) for a in arrays)
        try:
            return function(*arrays)
        except LinAlgError:
            if checked:
                raise
        for index in np.ndindex(*stack):
            _one_or_nan(
                function, [a[index] for a in arrays], [items(o)[*index, ...] for o in outputs]
            )
        return None

    flops = _FLOPS[routine] * math.prod(stack) * rows * columns * min(rows, columns)
    flops += sum(2 * rows * b.size for b in inputs[1:])
    kind = kinds.SOLVER.launching(waits=checked + _WAITS.get(routine, 0))
    run(f"cusolver_{routine}", kind, solved, [*map(adopted, inputs)], outputs, flops=flops)
    return outputs


def _one_or_nan(
    function: Callable[..., object], inputs: list[np.ndarray], outputs: list[np.ndarray]
) -> None:
    try:
        made = function(*inputs)
    except LinAlgError:
        made = (np.nan,) * len(outputs)
    for output, result in zip(outputs, made if isinstance(made, tuple) else [made], strict=True):
        np.copyto(output, np.asarray(result), casting="unsafe")
