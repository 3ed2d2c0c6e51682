"""Sparse matrices. Their parts are device arrays, over which SciPy's own matrices compute."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gpulab.cupy._core import kinds
from gpulab.cupy._core.array import adopted, ndarray
from gpulab.cupy._core.calls import compute
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.nested import map_leaves
from gpulab.cupy._core.transfers import asarray
from gpulab.cupy.random._generator import RandomState
from gpulab.cupyx.scipy._deriving import on_host
from gpulab.errors import GpuLabError, needing_device_array

_PARTS = {
    "coo": ("data", "row", "col"),
    "csr": ("data", "indices", "indptr"),
    "csc": ("data", "indices", "indptr"),
    "dia": ("data", "offsets"),
}
_METHODS = """
    __abs__ __add__ __eq__ __ge__ __getitem__ __gt__ __le__ __lt__ __matmul__ __mul__ __ne__ __neg__
    __pow__ __radd__ __rmatmul__ __rmul__ __rsub__ __sub__ __truediv__ argmax argmin asformat astype
    conj conjugate copy count_nonzero diagonal dot getcol getrow max maximum mean min minimum
    multiply nonzero power reshape sorted_indices sum toarray tocoo tocsc tocsr todense todia trace
    transpose
"""
_UPLOADING = "diags", "diags_array"
_IN_PLACE = "__setitem__ eliminate_zeros setdiag sort_indices sum_duplicates"


class _SparseParts(NamedTuple):
    """A matrix that SciPy made, taken apart so that `compute` finds its arrays."""

    name: str
    shape: tuple[int, ...]
    parts: tuple[Any, ...]


class _SparseBase:
    """What all formats share. A subclass has the name of SciPy's class."""

    __array_ufunc__ = None  # so that `dense @ sparse` comes here
    format: str
    shape: tuple[int, ...]
    data: ndarray

    def __init__(self, arg1: object, shape: Any = None, dtype: Any = None, copy: bool = False):
        make = getattr(scipy.sparse, type(self).__name__)
        if scipy.sparse.issparse(arg1):
            layout = _taken_apart(make(arg1, shape=shape, dtype=dtype))
            self._hold(layout._replace(parts=tuple(map(asarray, layout.parts))))
        else:
            vars(self).update(vars(call(make, arg1, shape=shape, dtype=dtype)))

    def _hold(self, layout: _SparseParts) -> None:
        if (dtype := layout.parts[0].dtype).char not in "?fdFD":
            raise ValueError(f"A sparse matrix on a GPU holds floats or bools, not {dtype}.")
        vars(self).update(zip(_PARTS[self.format], layout.parts, strict=True), shape=layout.shape)

    @property
    def _parts(self) -> list[ndarray]:
        return [getattr(self, name) for name in _PARTS[self.format]]

    def _over(self, parts: list[Any]) -> Any:
        """SciPy's matrix of the same class and shape."""
        given = (parts[0], tuple(parts[1:])) if self.format == "coo" else tuple(parts)
        return getattr(scipy.sparse, type(self).__name__)(given, shape=self.shape)

    def get(self, stream: object = None) -> Any:
        """Download, as SciPy's matrix."""
        return self._over([part.get(stream) for part in self._parts])

    dtype = property(lambda self: self.data.dtype)
    device = property(lambda self: self.data.device)
    ndim = property(lambda self: len(self.shape))
    nnz = size = property(lambda self: self._over([*map(on_host, self._parts)]).nnz)
    T = property(lambda self: self.transpose())

    def getnnz(self) -> int:
        return self.nnz

    def __iter__(self) -> Iterator[object]:
        return (call(lambda matrix, at: matrix[at], self, row) for row in range(self.shape[0]))

    def __repr__(self) -> str:
        return repr(self._over([*map(on_host, self._parts)]))

    def __str__(self) -> str:
        return str(self.get())


class spmatrix(_SparseBase):
    """For these `*` is the matrix product."""


class sparray(_SparseBase):
    """For these `*` multiplies item by item."""


CLASSES = {
    f"{format}_{word}": type(
        f"{format}_{word}", (base,), {"format": format, "__module__": "cupyx.scipy.sparse"}
    )
    for format in _PARTS
    for word, base in (("matrix", spmatrix), ("array", sparray))
}


def issparse(x: object) -> bool:
    return isinstance(x, _SparseBase)


def call(function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
    """SciPy's `function`, with sparse and dense device arrays in and out, as one call."""
    if virtual_gpu().dry_run:
        raise GpuLabError(
            "A dry run has no sparse matrices, since their sizes depend on their items. Trace a "
            "smaller one without it."
        )
    reads: list[ndarray] = []

    def for_scipy(value: object) -> object:
        if isinstance(value, _SparseBase):
            return value._over([*map(for_scipy, value._parts)])
        if isinstance(value, np.ndarray) and function.__name__ in _UPLOADING:
            value = asarray(value)
        if isinstance(value := adopted(value), ndarray):
            reads.append(value)
        elif isinstance(value, np.ndarray) or scipy.sparse.issparse(value):
            raise needing_device_array(
                ValueError(
                    f"A sparse matrix on the device cannot use the host's {type(value).__name__}. "
                    "Upload it with cp.asarray or cupyx.scipy.sparse.csr_matrix."
                )
            )
        elif isinstance(value, RandomState):
            return value._rng
        return on_host(value)

    given, named = map_leaves(for_scipy, (args, kwargs))
    name = f"cupyx_sparse_{function.__name__.strip('_')}"
    made = compute(name, kinds.SPARSE, lambda *_: _taken_apart(function(*given, **named)), reads)
    if not isinstance(made, _SparseParts):
        return made
    matrix: _SparseBase = object.__new__(CLASSES[made.name])
    matrix._hold(made)
    return matrix


def _taken_apart(value: Any) -> Any:
    if not scipy.sparse.issparse(value):
        return value
    value = value if value.format in _PARTS else value.tocoo()
    parts = tuple(getattr(value, name) for name in _PARTS[value.format])
    return _SparseParts(type(value).__name__, value.shape, parts)


def _method(name: str, in_place: bool) -> Callable[..., object]:
    def of_scipy(matrix: Any, *args: object, **kwargs: object) -> object:
        matrix = matrix.copy() if in_place else matrix
        result = getattr(matrix, name)(*args, **kwargs)
        return matrix if in_place else result

    of_scipy.__name__ = name

    @functools.wraps(of_scipy)
    def method(self: _SparseBase, *args: object, **kwargs: object) -> object:
        result = call(of_scipy, self, *args, **kwargs)
        return vars(self).update(vars(result)) if in_place else result

    return method


for _name in (_METHODS + _IN_PLACE).split():
    setattr(_SparseBase, _name, _method(_name, _name in _IN_PLACE.split()))


def derive(module: object, names: str) -> dict[str, Callable[..., object]]:
    """These functions of one of SciPy's modules, on the device."""
    functions = [getattr(module, name) for name in names.split() if hasattr(module, name)]
    return {f.__name__: functools.wraps(f)(functools.partial(call, f)) for f in functions}
