"""How any distribution is drawn, and the table of those that NumPy draws just as CuPy does."""

import inspect
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from gpulab import cupy as cp
from gpulab.cupy._core import kinds
from gpulab.cupy._core.array import allocate, ndarray
from gpulab.cupy._libraries import items, run

Size = int | Sequence[int] | None
Parameter = float | ndarray
Number = int | float | np.integer | np.floating

DISTRIBUTIONS = {
    # The parameters. Then the kernels and waits that CUPTI sees when RandomState is given numbers.
    "beta": ("a b", 3, 0),
    "binomial": ("n p", 3, 0),
    "chisquare": ("df", 2, 0),
    "exponential": ("scale=1", 7, 1),
    "f": ("dfnum dfden", 3, 0),
    "gamma": ("shape scale=1", 4, 0),
    "geometric": ("p", 2, 0),
    "gumbel": ("loc=0 scale=1", 2, 0),
    "hypergeometric": ("ngood nbad nsample", 4, 0),
    "laplace": ("loc=0 scale=1", 4, 0),
    "logistic": ("loc=0 scale=1", 8, 0),
    "lognormal": ("mean=0 sigma=1", 1, 0),
    "logseries": ("p", 6, 2),
    "negative_binomial": ("n p", 13, 3),
    "noncentral_chisquare": ("df nonc", 7, 2),
    "noncentral_f": ("dfnum dfden nonc", 10, 3),
    "pareto": ("a", 7, 0),
    "poisson": ("lam=1", 2, 0),
    "power": ("a", 12, 1),
    "rayleigh": ("scale=1", 8, 1),
    "standard_cauchy": ("", 6, 0),
    "standard_exponential": ("", 3, 0),
    "standard_gamma": ("shape", 2, 0),
    "standard_t": ("df", 2, 0),
    "triangular": ("left mode right", 12, 3),
    "vonmises": ("mu kappa", 3, 0),
    "wald": ("mean scale", 6, 0),
    "weibull": ("a", 8, 1),
    "zipf": ("a", 4, 1),
}
_OF_INTEGERS = "binomial geometric hypergeometric logseries negative_binomial poisson zipf"
_COUNTS = {"binomial": 1, "hypergeometric": 3}
"""How many of the first parameters NumPy wants as int64."""


class RandomSource(Protocol):
    @property
    def _rng(self) -> np.random.Generator: ...


def shape_of(size: Size) -> tuple[int, ...]:
    return () if size is None else np.broadcast_shapes(size)


def draw(
    name: str,
    fill: Callable[..., object],
    parameters: Sequence[object],
    size: Size,
    dtype: DTypeLike,
    kernels: int = 1,
    waits: int = 0,
) -> ndarray:
    """A new array of `fill(its items, *parameters)`. Without a size, the parameters give one."""
    given = [p if np.isscalar(p) else cp.asarray(p) for p in parameters]
    shapes = [getattr(p, "shape", ()) for p in given]
    shape = np.broadcast_shapes(*shapes) if size is None else shape_of(size)
    out = allocate(shape, dtype, "C", "anything")
    if np.broadcast_shapes(out.shape, *shapes) != out.shape:
        raise ValueError(f"Parameters of the shapes {shapes} do not fit the size {out.shape}.")
    kind = kinds.RANDOM.launching(kernels=kernels, waits=waits)
    run(f"curand_{name}", kind, lambda *values: fill(items(out), *values), given, [out])
    return out


def draw_scaled(
    source: RandomSource,
    name: str,
    parameters: Sequence[Parameter],
    size: Size,
    dtype: DTypeLike,
    kernels: int = 1,
) -> ndarray:
    """Uniform numbers between two ends, or normal ones with a mean and a deviation."""
    if np.dtype(dtype).char not in "fd":
        raise TypeError(f"cupy.random makes float32 and float64, not {np.dtype(dtype)}.")

    def fill(out: np.ndarray, start: float = 0, other: float = 1) -> None:
        method = source._rng.random if name == "uniform" else source._rng.standard_normal
        method(out=out, dtype=out.dtype)
        if parameters:
            out *= np.subtract(other, start, dtype=float) if name == "uniform" else other
            out += start

    return draw(name, fill, parameters, size, dtype, kernels)


def draw_integers(
    source: RandomSource,
    ends: Sequence[object],
    size: Size,
    dtype: DTypeLike,
    kernels: int,
    waits: int,
) -> ndarray:
    """Integers from the first end up to, but without, the second."""
    if len(numbers := [int(end) for end in ends if isinstance(end, Number)]) == 2:
        ends, limits = numbers, np.iinfo(np.dtype(dtype).name)
        if not limits.min <= numbers[0] < numbers[1] <= limits.max + 1:
            raise ValueError(f"The range {numbers} is empty, or does not fit in {limits.dtype}.")

    def fill(out: np.ndarray, low: int, high: int) -> np.ndarray:
        return source._rng.integers(low, high, out.shape, out.dtype)

    return draw("integers", fill, ends, size, dtype, kernels, waits)


def method_for(name: str, legacy: bool) -> Callable[..., ndarray]:
    """The method that draws one of `DISTRIBUTIONS`. Those of RandomState take a dtype."""
    words, kernels, waits = DISTRIBUTIONS[name]
    counted = (kernels, waits) if legacy else (1 + len(words.split()), 0)
    usual = int if name in _OF_INTEGERS.split() else float
    pairs = [word.partition("=") for word in ["self", *words.split()]]
    defaults: dict[str, object] = {
        k: float(v) if v else inspect.Parameter.empty for k, _, v in pairs
    }
    defaults |= {"size": None, "dtype": usual} if legacy or name == "beta" else {"size": None}
    either = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(k, either, default=v) for k, v in defaults.items()]
    )

    def method(*args: object, **kwargs: object) -> ndarray:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        size, dtype = bound.arguments.pop("size"), bound.arguments.pop("dtype", usual)
        source, *parameters = bound.arguments.values()

        def fill(out: np.ndarray, *values: object) -> object:
            counts = _COUNTS.get(name, 0)
            typed = [np.asarray(v, int if i < counts else float) for i, v in enumerate(values)]
            return getattr(source._rng, name)(*typed, size=out.shape)

        return draw(name, fill, parameters, size, dtype, *counted)

    method.__name__, method.__doc__ = name, f"Draw as `numpy.random.{name}` does, on the device."
    vars(method)["__signature__"] = signature
    return method


def dirichlet(source: RandomSource, alpha: object, size: Size, dtype: DTypeLike) -> ndarray:
    """Gamma variates, divided by their sum along the last axis."""
    weights = cp.asarray(alpha)

    def fill(out: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return source._rng.standard_gamma(shape.astype(float), out.shape)

    drawn = draw("gamma", fill, [weights], shape_of(size) + weights.shape, dtype)
    return cp.divide(drawn, drawn.sum(axis=-1, keepdims=True), out=drawn)
