"""The functions that NumPy computes just as CuPy does, by the kind of their work."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.cupy._core import kinds
from gpulab.cupy._core.array import adopted, ndarray
from gpulab.cupy._core.calls import check_room, compute, require_device, run, unsupported
from gpulab.cupy._core.kinds import Kind
from gpulab.cupy._core.nested import leaves_of
from gpulab.cupy._core.table_steps import steps_of
from gpulab.cupy._core.transfers import asarray
from gpulab.errors import needing_device_array
from gpulab.unbacked import HostArray

_TABLE = {
    kinds.FILL: """
        bartlett blackman hamming hanning kaiser tri indices diag_indices diag_indices_from
        tril_indices triu_indices tril_indices_from triu_indices_from
    """,
    kinds.COPY: "tile repeat resize pad diag diagflat tril triu delete trim_zeros",
    kinds.ELEMENTWISE: """
        diff ediff1d gradient unwrap cross kron vander isclose nan_to_num isneginf isposinf isreal
        iscomplex select choose packbits unpackbits polyval polyadd polysub ravel_multi_index
        unravel_index real_if_close
    """,
    kinds.GATHER: """
        take_along_axis searchsorted digitize interp extract bincount histogram histogram2d
        histogramdd
    """,
    kinds.REDUCTION: "allclose array_equal array_equiv average trapezoid",
    kinds.SORT: """
        median nanmedian percentile quantile lexsort sort_complex unique unique_values unique_counts
        unique_inverse unique_all isin intersect1d setdiff1d setxor1d union1d
    """,
    kinds.MATMUL: "cov corrcoef",
    kinds.STENCIL: "polymul",
    kinds.SOLVER: "polyfit roots poly",
}
_IN_PLACE = "fill_diagonal place putmask put_along_axis"

# Each of CuPy's functions has its own way with an array on the host. Most raise TypeError.
_UPLOAD_IT = """
    allclose average corrcoef cov cross diag diagflat diff gradient intersect1d isclose iscomplex
    isreal resize setdiff1d setxor1d tile tril triu unique unique_all unique_counts unique_inverse
    unique_values unwrap vander
"""
_REFUSE_IT_WITH = {
    **dict.fromkeys(("delete", "histogram", "nan_to_num", "pad"), ValueError),
    **dict.fromkeys(("digitize", "interp", "searchsorted"), NotImplementedError),
}
_REFUSE_IT_SECOND = """
    array_equal array_equiv digitize histogram2d interp isin kron polyadd polymul polysub
    searchsorted union1d
"""
_GROWING = "diag diagflat indices kron pad repeat resize tile tri vander"
"""Their results can be far larger than their arguments."""
_NOT_IN_CUPY = {"initial", "where", "like", "subok", "device", "stable", "sorted"}


def _derived(name: str, kind: Kind) -> Callable[..., Any]:
    function = getattr(np, name)
    uploads, grows = name in _UPLOAD_IT.split(), name in _GROWING.split()
    on_device = 0 if kind is kinds.FILL else 2 if name in _REFUSE_IT_SECOND.split() else 1

    def as_arrays(*args: object, **kwargs: object) -> object:
        result = function(*args, **kwargs)
        return np.bool_(result) if type(result) is bool else result

    @functools.wraps(function)
    def derived(*args: object, out: ndarray | None = None, **kwargs: object) -> object:
        if refused := _NOT_IN_CUPY & kwargs.keys():
            raise TypeError(f"CuPy's {name} takes no argument {refused.pop()!r}.")
        if uploads:
            args = tuple(
                asarray(x) if not i or isinstance(x, HostArray) else x for i, x in enumerate(args)
            )
        _refuse_host_arrays(name, args[:on_device])
        _check_options(name, args, kwargs)
        if grows:
            check_room(function, args, kwargs)
        return compute(f"cupy_{name}", _sized(name, kind, args), as_arrays, args, kwargs, out=out)

    return derived


def _refuse_host_arrays(name: str, args: tuple[object, ...]) -> None:
    """A list of device arrays passes, and so does one number."""
    for arg in args:
        if not np.isscalar(arg) and not all(
            isinstance(adopted(x), ndarray) for x in leaves_of(arg)
        ):
            raise needing_device_array(
                _REFUSE_IT_WITH.get(name, TypeError)(
                    f"Unsupported type {type(arg)}: {name} needs its arrays on the device. "
                    "Upload them with cp.asarray."
                )
            )


def _check_options(name: str, args: tuple[object, ...], kwargs: dict[str, Any]) -> None:
    """Where CuPy is stricter than NumPy, or raises another type of error."""
    if kwargs.get("bitorder", "big") not in ("big", "little"):
        raise ValueError(f"bitorder is {kwargs['bitorder']!r}. Give 'big' or 'little'.")
    second: Any = args[1] if len(args) > 1 else kwargs.get("repeats", kwargs.get("bins"))
    if name == "repeat" and isinstance(second, np.ndarray):
        raise unsupported(second)
    is_listed = name == "histogramdd" and isinstance(second, list | tuple)
    if is_listed and any(isinstance(edges, list | np.ndarray) for edges in second):
        raise ValueError("histogramdd needs each axis's edges as a device array, or their count.")


def _sized(name: str, kind: Kind, args: tuple[object, ...]) -> Kind:
    first = next((x for x in args if isinstance(x, ndarray)), np.empty(0))
    return kind.doing(steps_of(name, first.size, first.itemsize))


def _in_place(name: str, kind: Kind) -> Callable[..., None]:
    function = getattr(np, name)

    @functools.wraps(function)
    def update(a: ndarray, *args: object, **kwargs: object) -> None:
        def apply(*values: Any) -> None:
            *given, items = values
            function(
                items, *given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True))
            )

        require_device(a)
        inputs = [*map(adopted, (*args, *kwargs.values()))]
        run(f"cupy_{name}", _sized(name, kind, (a,)), apply, inputs, (adopted(a),))

    return update


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _derived(name, kind) for kind, names in _TABLE.items() for name in names.split()},
    **{name: _in_place(name, kinds.GATHER) for name in _IN_PLACE.split()},
}
