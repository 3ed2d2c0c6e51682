"""`RandomState`, the older interface, and the one behind functions such as `cupy.random.rand`."""

import math
import os

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulab import cupy as cp
from gpulab.cupy._core import kinds
from gpulab.cupy._core.array import allocate, ndarray
from gpulab.cupy._libraries import run
from gpulab.cupy.random import _drawing
from gpulab.cupy.random._drawing import Parameter, Size, draw_integers, draw_scaled, shape_of
from gpulab.errors import needing_device_array


class RandomState:
    """A seeded source of device arrays. Unlike NumPy's, most methods take a `dtype`."""

    def __init__(self, seed: ArrayLike | None = None, method: int | None = None) -> None:
        self.seed(seed)

    def seed(self, seed: ArrayLike | None = None) -> None:
        numbers = None if seed is None else np.ravel(seed)
        if numbers is not None and numbers.dtype.kind not in "biu":
            raise TypeError(f"A seed is an integer below 2**64, not {seed!r}.")
        self._rng = np.random.default_rng(None if numbers is None else [*map(int, numbers)])

    def random_sample(self, size: Size = None, dtype: DTypeLike = float) -> ndarray:
        """Uniform numbers in [0, 1). cuRAND's are in (0, 1], so a second kernel turns 1 into 0."""
        return draw_scaled(self, "uniform", [], size, dtype, kernels=2)

    def rand(self, *size: int, dtype: DTypeLike = float) -> ndarray:
        return self.random_sample(size, dtype)

    def uniform(
        self,
        low: Parameter = 0.0,
        high: Parameter = 1.0,
        size: Size = None,
        dtype: DTypeLike = float,
    ) -> ndarray:
        return draw_scaled(self, "uniform", [low, high], size, dtype, kernels=3)

    def standard_normal(self, size: Size = None, dtype: DTypeLike = float) -> ndarray:
        return draw_scaled(self, "normal", [], size, dtype)

    def randn(self, *size: int, dtype: DTypeLike = float) -> ndarray:
        return self.standard_normal(size, dtype)

    def normal(
        self,
        loc: Parameter = 0.0,
        scale: Parameter = 1.0,
        size: Size = None,
        dtype: DTypeLike = float,
    ) -> ndarray:
        kernels = 3 if isinstance(scale, ndarray) else 2 if isinstance(loc, ndarray) else 1
        return draw_scaled(self, "normal", [loc, scale], size, dtype, kernels)

    def randint(
        self,
        low: Parameter,
        high: Parameter | None = None,
        size: Size = None,
        dtype: DTypeLike = int,
    ) -> ndarray:
        """Integers in [low, high). Unless their count is a power of two, the host waits."""
        low, high = (0, low) if high is None else (low, high)
        masked = isinstance(low, int) and isinstance(high, int) and (high - low).bit_count() == 1
        return draw_integers(self, [low, high], size, dtype, *((4, 0) if masked else (9, 1)))

    def tomaxint(self, size: Size = None) -> ndarray:
        return draw_integers(self, [0, 2**63], size, int, kernels=2, waits=0)

    def dirichlet(self, alpha: ArrayLike, size: Size = None, dtype: DTypeLike = float) -> ndarray:
        return _drawing.dirichlet(self, alpha, size, dtype)

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Size = None,
        check_valid: str = "ignore",
        tol: float = 1e-8,
        method: str = "cholesky",
        dtype: DTypeLike = float,
    ) -> ndarray:
        centre, spread = cp.asarray(mean, dtype), cp.asarray(cov, dtype)
        if centre.ndim != 1 or spread.shape != centre.shape * 2:
            raise ValueError(f"mean is (N,) and cov (N, N), not {centre.shape}, {spread.shape}.")
        options: dict = {"check_valid": check_valid, "tol": tol, "method": method}
        out = allocate(shape_of(size) + centre.shape, dtype)

        def fill(*values: np.ndarray) -> np.ndarray:
            return self._rng.multivariate_normal(values[0], values[1], shape_of(size), **options)

        run("curand_normal", kinds.RANDOM.launching(kernels=3), fill, [centre, spread], [out])
        return out

    def permutation(self, a: int | ndarray) -> ndarray:
        """`range(a)`, or the rows of an array, in a random order: that of sorted random keys."""
        if not isinstance(a, int):
            return a[self.permutation(len(a))]
        keys = draw_integers(self, [0, 2**31], a, np.int32, kernels=1, waits=0)
        return cp.argsort(keys)

    def shuffle(self, a: ndarray) -> None:
        if not isinstance(a, ndarray) or not a.ndim:
            raise needing_device_array(
                TypeError("shuffle takes a cupy.ndarray with at least one axis.")
            )
        a[:] = self.permutation(a)

    def choice(
        self,
        a: int | ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike | None = None,
    ) -> ndarray:
        """Items of `a`, or of `range(a)`. Unlike NumPy's, it needs a size."""
        if a is None:
            raise ValueError("a must be 1-dimensional or an integer")
        pool = None if isinstance(a, int) else cp.asarray(a)
        if pool is not None and not pool.ndim:
            raise NotImplementedError("CuPy's choice takes a Python int, or an array of one axis.")
        if size is None or (p is not None and not replace):
            raise NotImplementedError("CuPy's choice needs a size, and takes p only with replace.")
        if pool is not None and pool.ndim != 1:
            raise ValueError("a must be 1-dimensional or an integer")
        count, wanted = (
            a if isinstance(a, int) else len(cp.asarray(pool)),
            math.prod(shape_of(size)),
        )
        weights = [] if p is None else [cp.asarray(p)]
        drawn = allocate(shape_of(size), int)

        def fill(chances: np.ndarray | None = None) -> np.ndarray:
            return self._rng.choice(count, wanted, replace, chances).reshape(drawn.shape)

        kind = _WEIGHTED if weights else _UNIFORM if replace else kinds.RANDOM
        run("curand_choice", kind, fill, weights, [drawn])
        return drawn if pool is None else pool[drawn]


_WEIGHTED = kinds.RANDOM.launching(kernels=13, waits=2)
_UNIFORM = kinds.RANDOM.launching(kernels=9, waits=1)

for _name in _drawing.DISTRIBUTIONS:
    setattr(RandomState, _name, _drawing.method_for(_name, legacy=True))

_states: list[RandomState] = []


def get_random_state() -> RandomState:
    """The state behind the module's functions. The variable CUPY_SEED gives its first seed."""
    if not _states:
        seed = os.environ.get("CUPY_SEED")
        _states.append(RandomState(int(seed) if seed else None))
    return _states[0]


def set_random_state(rs: RandomState) -> None:
    if not isinstance(rs, RandomState):
        raise TypeError(f"Expected a cupy.random.RandomState, not {type(rs)}.")
    _states[:] = [rs]


def reset_states() -> None:
    _states.clear()
