"""Checks that Numba could pass a launch's arguments to a kernel."""

import contextlib
import enum
from collections.abc import Sequence

import numpy as np

from gpulab.errors import KernelError


def check_arguments(args: Sequence[object]) -> None:
    """Raise `KernelError` unless Numba could pass each of `args` to a kernel."""
    for position, argument in enumerate(args, start=1):
        if problem := _problem(argument):
            raise KernelError(f"Argument {position} of the kernel {problem}")


def _problem(argument: object) -> str | None:
    if isinstance(argument, tuple):
        return next(filter(None, map(_problem, argument)), None)
    if isinstance(argument, int) and not -(2**63) <= argument < 2**64:
        return f"is {argument}, which does not fit in 64 bits. Pass it as a float."
    if isinstance(argument, enum.Enum):
        return enum_problem(argument)
    if isinstance(argument, int | float | complex):
        return None
    if isinstance(argument, str | bytes):
        return "is a str, which a GPU cannot take. Pass numbers, or an array of strings."
    if isinstance(argument, np.ma.MaskedArray):
        return "is a masked array, and a GPU has no masks. Pass array.filled(...)."
    if isinstance(dtype := getattr(argument, "dtype", None), np.dtype) and hasattr(
        argument, "shape"
    ):
        return dtype_problem(dtype)
    cure = "Pass arrays, numbers, or tuples of them."
    if isinstance(argument, list | range):
        cure = "Make it an array: cuda.to_device(np.array(...))."
    return f"is a {type(argument).__name__}, which a GPU cannot take. {cure}"


def enum_problem(member: enum.Enum) -> str | None:
    """Why a kernel cannot use an enum's member, as the end of a sentence."""
    with contextlib.suppress(ValueError):
        values = np.array([each.value for each in type(member)])
        if values.dtype.kind in "biuf" and values.ndim <= 2:
            return None
    return "is of an enum whose values are not all numbers, or tuples of one length. Use IntEnum."


def dtype_problem(dtype: np.dtype) -> str | None:
    """Why a kernel cannot work on items of `dtype`, as the end of a sentence."""
    if dtype.names:
        return next(filter(None, (dtype_problem(dtype[name].base) for name in dtype.names)), None)
    if not dtype.isnative:
        return (
            f"is big-endian ({dtype.str}), and a GPU is little-endian. Convert it with "
            "array.astype(array.dtype.newbyteorder('<')), or upload its bytes and swap them there."
        )
    if dtype.kind not in "biufcmMSU" or dtype.char in "gG":
        return f"holds {dtype} items, which kernels cannot use. Convert it to numbers with astype."
    return None
