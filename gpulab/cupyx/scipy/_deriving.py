"""Makes functions on device arrays from SciPy's, given a table of what each costs and returns."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.cupy._core.array import Layout, adopted, allocate, ndarray
from gpulab.cupy._core.calls import check_budget, log
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.kinds import Call, Kind
from gpulab.cupy._core.nested import leaves_of, map_leaves
from gpulab.cupy._core.transfers import asarray, asnumpy
from gpulab.cupy._libraries import items
from gpulab.devices.virtual import library
from gpulab.errors import GpuLabError, needing_device_array
from gpulab.unbacked import order_of

Arguments = Mapping[str, Any]
"""A call's arguments by name, with the defaults filled in."""

DRY_RUN_ITEMS = 2**24
"""Where a rule has no layout, a dry run finds it by computing on ones, up to this size."""
_TAPS_A_STEP = 300
"""A step of the work budget is about a microsecond, in which SciPy's filters read so many items."""


@dataclass(frozen=True)
class LaunchRule:
    """How a family of functions runs on a GPU."""

    kind: Kind
    layout: Callable[[Arguments], Layout | None] | None = None
    """The shape and dtype of the result, where the arguments tell them."""
    on_device: str = ""
    """The arguments that CuPy refuses to upload by itself."""
    per_axis: bool = False
    """Whether it launches its kernels once for each axis of its input."""
    ignored: str = ""
    """CuPy's own options, which only tune its kernels."""
    check: Callable[[Arguments], None] = lambda given: None
    """Refuses what SciPy does and CuPy does not."""


def derive(
    module: ModuleType, table: Iterable[tuple[LaunchRule, str]]
) -> dict[str, Callable[..., object]]:
    """The functions that the table names, as far as this version of SciPy has them."""
    return {
        name: _derived(getattr(module, name), rule)
        for rule, names in table
        for name in names.split()
        if hasattr(module, name)
    }


def _derived(function: Callable[..., object], rule: LaunchRule) -> Callable[..., object]:
    signature = functools.cache(lambda: inspect.signature(function))

    @functools.wraps(function)
    def derived(*args: object, **kwargs: object) -> object:
        kept = {
            name: adopted(value)
            for name, value in kwargs.items()
            if name not in rule.ignored.split()
        }
        bound = signature().bind(*map(adopted, args), **kept)
        host_output = ["output"] * isinstance(bound.arguments.get("output"), np.ndarray)
        for name in rule.on_device.split() + host_output:
            if not isinstance(value := bound.arguments.get(name), ndarray | None):
                raise needing_device_array(
                    TypeError(
                        f"{function.__name__} needs {name} as a cupy.ndarray, not a {type(value)}. "
                        "Upload it with cupy.asarray."
                    )
                )
        return _call(function, rule, bound)

    return derived


def _call(
    function: Callable[..., object], rule: LaunchRule, bound: inspect.BoundArguments
) -> object:
    parameters = bound.signature.parameters
    given = {name: bound.arguments.get(name, p.default) for name, p in parameters.items()}
    rule.check(given)
    output = given["output"] if isinstance(given.get("output"), ndarray) else None
    inputs = _arrays([value for name, value in given.items() if name != "output"])
    device = virtual_gpu()
    reads = tuple(library.own(device, array._raw) for array in inputs)
    details = {"taps": _taps(given, inputs), "length": _length(given, inputs)}
    if device.dry_run and rule.layout and (layout := rule.layout(given)):
        made: object = allocate(*layout) if output is None else output
    else:
        if rule.kind.name == "stencil" and inputs:
            steps = details["taps"] * inputs[0].size / _TAPS_A_STEP
            check_budget(function.__name__, {"calls": steps})
        made = _computed(function, bound, inputs, output)
    # A result that ends on the host, such as a position, is first a number on the device.
    outputs = _arrays(made if output is None else output) or [allocate(rule.kind.waits, int)]
    writes = tuple(array._raw for array in outputs)
    axes = max(inputs[0].ndim, 1) if rule.per_axis else 1
    kind = rule.kind.launching(rule.kind.kernels * axes, rule.kind.waits)
    log(Call(f"cupyx_{function.__name__}", kind, reads, writes, details))
    return made


def _computed(
    function: Callable[..., object],
    bound: inspect.BoundArguments,
    inputs: list[ndarray],
    output: ndarray | None,
) -> object:
    dry_run = virtual_gpu().dry_run
    if dry_run and max((array.size for array in inputs), default=0) > DRY_RUN_ITEMS:
        raise GpuLabError(
            f"A dry run must compute {function.__name__} to learn the size of its result, which it "
            f"does for up to {DRY_RUN_ITEMS:,} items. Give it a smaller array."
        )
    written = None if output is None else on_host(output)

    def on_device(value: object) -> object:
        if written is not None and value is written:
            return output
        if not isinstance(value, np.ndarray) and not (inputs and isinstance(value, np.generic)):
            return value
        array = allocate(value.shape, value.dtype, order_of(value), "anything")
        if not dry_run:
            items(array)[...] = value
        return array

    bound.arguments = {
        name: written if name == "output" and written is not None else map_leaves(on_host, value)
        for name, value in bound.arguments.items()
    }
    with np.errstate(all="ignore"):
        made = map_leaves(on_device, function(*bound.args, **bound.kwargs))
    return output if made is None else made


def on_host(value: object) -> object:
    """What SciPy is given for an argument. A function of the caller's still gets device arrays."""
    if isinstance(value, ndarray):
        return np.ones(value.shape, value.dtype) if virtual_gpu().dry_run else items(value)
    if callable(value) and not isinstance(value, type | np.poly1d):
        return lambda *args: asnumpy(
            value(*(asarray(arg) if isinstance(arg, np.ndarray) else arg for arg in args))
        )
    return value


def _arrays(value: object) -> list[ndarray]:
    return [each for each in leaves_of(value) if isinstance(each, ndarray)]


def _taps(given: Arguments, inputs: list[ndarray]) -> float:
    """About how many items a filter reads for each that it writes."""
    for name in ("weights", "in2", "footprint", "structure", "h"):
        if (window := given.get(name)) is not None and inputs:
            return min(math.prod(getattr(window, "shape", [1])), inputs[0].size)
    axes = inputs[0].ndim if inputs else 1
    if (sigma := given.get("sigma")) is not None:
        return axes * (2 * (given.get("truncate") or 4) * float(np.mean(sigma)) + 1)
    sizes = (given.get(name) for name in ("size", "kernel_size", "mysize"))
    size = next((each for each in sizes if each is not None), 3)
    return math.prod(size) if np.iterable(size) else size**axes


def _length(given: Arguments, inputs: list[ndarray]) -> int:
    """The points of one transform, or the items of one reduction."""
    return given.get("nperseg") or max((array.size for array in inputs), default=1)


def like(
    name: str, dtype: Callable[[np.dtype], DTypeLike] = lambda same: same
) -> Callable[[Arguments], Layout]:
    """The layout of a result with the shape of the argument `name`, and a dtype made from its."""

    def layout(given: Arguments) -> Layout:
        array, output = given[name], given.get("output")
        return array.shape, np.dtype(dtype(array.dtype) if output is None else output)

    return layout


def inexact(dtype: np.dtype) -> np.dtype:
    """Double precision for integers, and at least single for floats."""
    return np.result_type(dtype, np.float32 if dtype.kind in "fc" else np.float64)
