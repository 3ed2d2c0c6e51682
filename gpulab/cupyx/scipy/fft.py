"""`cupyx.scipy.fft`. It is also a back end: `with scipy.fft.set_backend(cupyx.scipy.fft): ...`."""

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.fft

from gpulab import cupy as _cp
from gpulab.cupy._core import kinds
from gpulab.cupy._core.array import Layout
from gpulab.cupy._front import forward_on_gpu
from gpulab.cupy.fft._frequencies import fftfreq, fftshift, ifftshift, rfftfreq
from gpulab.cupy.fft._planning import get_fft_plan
from gpulab.cupy.fft._transforms import SCIPYS
from gpulab.cupyx.scipy._deriving import Arguments, LaunchRule, derive, inexact, like


def _unresized(given: Arguments) -> Layout | None:
    return like("x", inexact)(given) if given.get("n", given.get("s")) is None else None


_TABLE = [
    (
        LaunchRule(kinds.FFT.launching(kernels=7), _unresized, "x"),
        "dct dctn dst dstn idct idctn idst idstn",
    ),
    (LaunchRule(kinds.FFT.launching(kernels=7)), "fht ifht"),
]


def next_fast_len(target: int, real: bool = False) -> int:
    """The first length from `target` on that cuFFT is fast at: one with no prime factor over 7."""
    if target < 0:
        raise ValueError(f"A length cannot be {target}.")
    powers = (
        [prime**k for k in range(int(target).bit_length()) if prime ** (k - 1) < target] or [1]
        for prime in (3, 5, 7)
    )
    odd = (a * b * c for a, b, c in itertools.product(*powers))
    return target and min(n << ((int(target) - 1) // n).bit_length() for n in odd)


__ua_domain__ = "numpy.scipy.fft"


def __ua_convert__(dispatchables: Sequence[Any], coerce: bool) -> object:
    """Take a call only if its arrays are on the device, or `coerce` lets them be uploaded."""
    values = [
        _cp.asarray(each.value)
        if coerce and each.coercible and each.type is np.ndarray
        else each.value
        for each in dispatchables
    ]
    arrays = (v for v, each in zip(values, dispatchables, strict=True) if each.type is np.ndarray)
    return values if all(isinstance(array, _cp.ndarray) for array in arrays) else NotImplemented


def __ua_function__(method: Callable[..., object], args: tuple, kwargs: dict) -> object:
    function = getattr(sys.modules[__name__], method.__name__, None)
    return function(*args, **kwargs) if function else NotImplemented


_FUNCTIONS = SCIPYS | derive(scipy.fft, _TABLE)
globals().update(_FUNCTIONS)
__all__ = [
    "fftfreq",
    "fftshift",
    "get_fft_plan",
    "ifftshift",
    "next_fast_len",
    "rfftfreq",
    *_FUNCTIONS,
]
forward_on_gpu(__name__)
