"""Objects that are used through square brackets: `flat`, `mgrid`, `r_` and their kin."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from gpulab.cupy._core import joining, kinds, views
from gpulab.cupy._core.array import ndarray
from gpulab.cupy._core.calls import compute, run
from gpulab.cupy._core.nested import map_leaves
from gpulab.cupy._core.transfers import array, asarray


class flatiter:
    """The items of an array in C order, by integers and slices."""

    def __init__(self, base: ndarray) -> None:
        self.base, self._next = base, 0

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ndarray:
        if self._next == len(self):
            raise StopIteration
        self._next += 1
        return self[self._next - 1]

    def __getitem__(self, key: object) -> ndarray:
        return self.base.ravel()[_simple(key)].copy()

    def __setitem__(self, key: object, value: object) -> None:
        index, source = _simple(key), asarray(value, self.base.dtype)

        def update(values: np.ndarray, items: np.ndarray) -> None:
            items.flat[index] = values

        run("cupy_flatiter_setitem", kinds.GATHER, update, (source,), (self.base,))

    def copy(self) -> ndarray:
        return self.base.flatten()


def _simple(key: object) -> Any:
    if isinstance(key, bool) or not (key is ... or isinstance(key, int | np.integer | slice)):
        raise IndexError("CuPy's flat takes an integer or a slice. Use .ravel() for other indices.")
    return key


class broadcast:
    """Views of some arrays, in the shape that they broadcast to."""

    def __init__(self, *arrays: ndarray) -> None:
        self.values = views.broadcast_arrays(*arrays)
        self.shape, self.size = self.values[0].shape, self.values[0].size
        self.nd = len(self.shape)


class Grid:
    """`mgrid` and, if `sparse`, `ogrid`."""

    def __init__(self, *, sparse: bool) -> None:
        self.sparse = sparse

    def __getitem__(self, key: object) -> ndarray | list[ndarray]:
        axes = compute(
            "cupy_arange", kinds.FILL, np.ogrid.__getitem__, (map_leaves(_with_numbers, key),)
        )
        if not isinstance(key, tuple):
            return axes
        return [*axes] if self.sparse else joining.stack(views.broadcast_arrays(*axes))


class Joiner:
    """`r_` and `c_`, which join the arrays and numbers between their brackets."""

    def __init__(self, join: Callable[[list[ndarray]], ndarray]) -> None:
        self._join = join

    def __getitem__(self, key: object) -> ndarray:
        parts = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, slice | str) for part in parts):
            raise NotImplementedError("CuPy's r_ and c_ take no slice or string. Use cp.arange.")
        parts = tuple(x if np.isscalar(x) else asarray(x) for x in parts)
        dtype = np.result_type(*(getattr(x, "dtype", x) for x in parts))
        return self._join([array(part, dtype, None, ndmin=1) for part in parts])


def _with_numbers(part: object) -> object:
    """A slice's bounds may be results of reductions."""
    if not isinstance(part, slice):
        return part
    bounds = part.start, part.stop, part.step
    return slice(*[n.item() if isinstance(n, ndarray) else n for n in bounds])


OBJECTS = {
    "flatiter": flatiter,
    "broadcast": broadcast,
    "ogrid": Grid(sparse=True),
    "mgrid": Grid(sparse=False),
    "r_": Joiner(joining.concatenate),
    "c_": Joiner(joining.column_stack),
}
