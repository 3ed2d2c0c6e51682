"""Python kernels on the GPU. This is the only module that imports numba-cuda."""

import functools
import importlib
import operator
import types
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpulab.devices.launches import NumbaLaunch
from gpulab.devices.probe import install_advice
from gpulab.errors import GpuLabError, KernelError
from gpulab.simt import Kernel, tuple_like
from gpulab.simt import names as simt_names

_dispatchers: weakref.WeakKeyDictionary[Kernel, Any] = weakref.WeakKeyDictionary()


@functools.cache
def _numba_cuda() -> Any:
    try:
        import numba_cuda  # Without it, `numba.cuda` is an old copy that knows no recent CUDA.
        from numba import cuda
        from numba.cuda import random  # noqa: F401 (kernels may say `cuda.random`)
    except ImportError as error:
        raise GpuLabError(f"Python kernels need numba-cuda. {install_advice()}") from error
    if not hasattr(np, "row_stack") and numba_cuda.__version__.startswith("0.30."):
        raise GpuLabError(
            f"numba-cuda {numba_cuda.__version__} cannot compile under NumPy {np.__version__}. "
            'Run `pip install "numpy<2.5"`, then restart Python.'
        )
    return cuda


def dispatcher_for(kernel: Kernel) -> Any:
    """`kernel` as Numba would have made it, had `cuda` been `numba.cuda` all along."""
    if kernel in _dispatchers:
        return _dispatchers[kernel]
    original = kernel.py_func
    namespace = dict(original.__globals__)
    cells = tuple(types.CellType() for _ in original.__closure__ or ())
    function = types.FunctionType(
        original.__code__, namespace, original.__name__, original.__defaults__, cells
    )
    function.__qualname__ = original.__qualname__
    # Stored before its names are rebound, since one of them may be the kernel itself.
    dispatcher = _numba_cuda().jit(device=kernel.device, **kernel.options)(function)
    _dispatchers[kernel] = dispatcher
    try:
        names = frozenset(_names_in(original.__code__))
        in_cells = dict(zip(original.__code__.co_freevars, cells, strict=True))
        for name, value in kernel.outer_values():
            if name in in_cells:
                in_cells[name].cell_contents = _rebound(value, names)
            else:
                namespace[name] = _rebound(value, names)
        _fix_signatures(dispatcher, kernel)
    except BaseException:
        del _dispatchers[kernel]
        raise
    return dispatcher


def _fix_signatures(dispatcher: Any, kernel: Kernel) -> None:
    if kernel.signature is None:
        return
    from numba.cuda.core import sigutils, typeinfer

    for signature in kernel.signature if isinstance(kernel.signature, list) else [kernel.signature]:
        arguments, result = sigutils.normalize_signature(signature)
        # Numba types every contiguous 1D array as one in C order.
        arguments = tuple(
            kind.copy(layout="C") if getattr(kind, "layout", "") == "F" and kind.ndim == 1 else kind
            for kind in arguments
        )
        if kernel.device:
            with typeinfer.register_dispatcher(dispatcher):  # It may call itself.
                dispatcher.compile_device(arguments, result)
        else:
            dispatcher.compile(arguments)
    dispatcher.disable_compile()


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _numbas(path: str, names: frozenset[str]) -> Any:
    """`numba.cuda.<path>`. Numba imports some of its submodules only when asked."""
    cuda = _numba_cuda()
    for name in {"random", *simt_names.SUBMODULES} & {*names, path.partition(".")[0]}:
        importlib.import_module(f"numba.cuda.{name}")
    return operator.attrgetter(path)(cuda) if path else cuda


def _rebound(value: Any, names: frozenset[str]) -> Any:
    """Numba's own version of `value`. `names` are the attributes that the kernel may ask of it."""
    if isinstance(value, Kernel):
        return dispatcher_for(value)
    if not isinstance(value, types.ModuleType):
        ours = type(value).__module__.startswith("gpulab.") or isinstance(value, types.FunctionType)
        path = getattr(value, "numba_name", None) if ours else None
        return _numbas(path, names) if path else value
    if value.__name__.startswith("gpulab.") and (path := simt_names.module_path(value)) is not None:
        return _numbas(path.rstrip("."), names)
    # A module of device functions, or `gpulab` itself in `gpulab.cuda.grid(1)`.
    members = vars(value)
    rebound = {name: _rebound(members[name], names - {name}) for name in names & members.keys()}
    if all(member is members[name] for name, member in rebound.items()):
        return value
    module = types.ModuleType(value.__name__)
    vars(module).update(members | rebound)
    return module


def device_attribute(name: str) -> object:
    """What Numba's own device says, or None."""
    return getattr(_numba_cuda().get_current_device(), name, None)


def compile_for(launch: NumbaLaunch) -> None:
    """Compile the kernel for these arguments, unless that is done."""
    try:
        dispatcher = dispatcher_for(launch.kernel)
        if launch.kernel.signature is None:
            kinds = tuple(dispatcher.typeof_pyval(_argument(arg)) for arg in launch.args)
            dispatcher.compile(kinds)
    except Exception as error:
        raise _refusal(launch, error) from error


def start(launch: NumbaLaunch, stream: int) -> None:
    """Queue the kernel on the stream with this handle."""
    try:
        configured = _configured(
            dispatcher_for(launch.kernel), launch.grid, launch.block, stream, launch.shared_bytes
        )
        configured(*map(_argument, launch.args))
    except Exception as error:
        raise _refusal(launch, error) from error


def _refusal(launch: NumbaLaunch, error: Exception) -> GpuLabError:
    if isinstance(error, GpuLabError):
        return error
    return KernelError(f"Numba could not run kernel {launch.kernel.name}: {error}")


@functools.lru_cache(maxsize=256)
def _configured(dispatcher: Any, grid: Any, block: Any, stream: int, shared_bytes: int) -> Any:
    queue = _numba_cuda().external_stream(stream) if stream else 0
    with warnings.catch_warnings():
        # Lessons launch small grids on purpose, and so does the last chunk of a file.
        warnings.filterwarnings("ignore", "(?s).*low occupancy")
        return dispatcher[grid, block, queue, shared_bytes]


def _argument(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple_like(value, map(_argument, value))
    if hasattr(type(value), "__cuda_array_interface__"):
        return _view(value.data.ptr, value.shape, value.strides, value.dtype)
    return value


@functools.lru_cache(maxsize=1024)
def _view(address: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype) -> Any:
    """Given a CuPy array, Numba would wait for its stream. A view with no stream is never held."""
    interface = {
        "version": 3,
        "data": (address, False),
        "shape": shape,
        "strides": strides,
        "typestr": dtype,
    }
    return _numba_cuda().from_cuda_array_interface(interface, sync=False)
