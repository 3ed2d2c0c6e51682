"""The way by which every call is computed and logged."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpulab.cupy._core import costs, streams
from gpulab.cupy._core.array import SCRATCH, Layout, adopted, allocate, captured, ndarray
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.kinds import Call, Kind
from gpulab.cupy._core.layouts import Placeholder, extrapolated_layouts, result_layouts
from gpulab.cupy._core.nested import map_leaves
from gpulab.cupy._core.steps import KERNEL, MEMSET, READBACK
from gpulab.devices.virtual import VirtualArray, VirtualDevice, library
from gpulab.devices.virtual.memory import check_ram
from gpulab.errors import HostLimitError, needing_device_array
from gpulab.schedule.operations import LibraryCost, OperationFields
from gpulab.schedule.work import KernelWork
from gpulab.simt.runtime.budget import current_budget
from gpulab.unbacked import HostArray, Lengths, order_of
from gpulab.units import format_seconds

_SMALL_RESULTS = {"reduction", "gather"}
_FLOPS_A_STEP = 100_000
"""A step of the work budget is about a microsecond, and a laptop's BLAS does this much in one."""


def run(
    name: str,
    kind: Kind,
    function: Callable[..., object],
    inputs: Sequence[object],
    outputs: Sequence[ndarray],
    details: Mapping[str, float] | None = None,
) -> None:
    """One call of CuPy's that fills `outputs`, as `function(*inputs, *outputs)` does in NumPy."""
    device = virtual_gpu()
    reads = tuple([library.own(device, x._raw) for x in inputs if isinstance(x, ndarray)])
    writes = tuple([library.own(device, x._raw) for x in outputs])
    if not device.dry_run:
        if details:
            check_budget(name, details)
        items = [x._raw.items if isinstance(x, ndarray) else x for x in (*inputs, *outputs)]
        with np.errstate(all="ignore"):  # A GPU overflows, and makes NaNs, without a word.
            function(*items)
    _log(device, Call(name, kind, reads, writes, details or {}))


def compute(
    name: str,
    kind: Kind,
    function: Callable[..., object],
    args: Sequence[object] = (),
    kwargs: Mapping[str, object] | None = None,
    *,
    out: ndarray | Sequence[ndarray] | None = None,
    result: Layout | None = None,
    details: Mapping[str, float] | None = None,
) -> Any:
    """`function(*args, **kwargs)` on the items of the device arrays there, as one call of CuPy's.

    Each array or NumPy scalar that it returns, alone or in a tuple or list, becomes a new device
    array, or goes into `out`. `result` is the shape and dtype of a single result, if known. With
    that, or several arrays for `out`, a dry run calls nothing.
    `details` go to the estimate of the cost.
    """
    device = virtual_gpu()
    reads: list[VirtualArray] = []
    writes: list[VirtualArray] = []

    def on_host(value: object) -> object:
        if not isinstance(array := adopted(value), ndarray):
            return value
        reads.append(raw := library.own(device, array._raw))
        return Placeholder(raw.shape, raw.dtype) if device.dry_run else raw.items

    def on_device(value: object) -> object:
        if not isinstance(value, np.ndarray | np.generic | Placeholder):
            return value
        order = value.order if isinstance(value, Placeholder) else order_of(value)
        array = targets.pop(0) if targets else allocate(value.shape, value.dtype, order, "anything")
        check_out(array, value.shape)
        writes.append(raw := library.own(device, array._raw))
        if not isinstance(value, Placeholder):
            np.copyto(np.asarray(raw.items), value, casting="unsafe")
        return array

    given, named = map_leaves(on_host, (tuple(args), dict(kwargs or {})))
    if result and out is None:
        out = allocate(*result, "C", "anything")  # first, so that no room is found at once
    targets: list[Any] = [] if out is None else [*out] if isinstance(out, list | tuple) else [out]
    with np.errstate(all="ignore"):
        if device.dry_run and (result or len(targets) > 1):
            made = map_leaves(lambda array: Placeholder(array.shape, array.dtype), out)
        elif device.dry_run:
            made = result_layouts(name, function, given, named)
        else:
            check_budget(name, details or {})
            if kind.name not in _SMALL_RESULTS:
                check_ram(2 * max((raw.nbytes for raw in reads), default=0))  # NumPy's, and ours
            made = function(*given, **named)
        made = map_leaves(on_device, made)
    _log(device, Call(name, kind, tuple(reads), tuple(writes), details or {}))
    return made


def check_room(
    function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> None:
    """Refuse at once a call whose result, far larger than its arguments, could not be held."""

    def layout(value: object) -> object:
        return Placeholder(value.shape, value.dtype) if isinstance(value, ndarray) else value

    given, named = map_leaves(layout, (tuple(args), dict(kwargs)))
    if isinstance(result := extrapolated_layouts(function, given, named), Placeholder):
        allocate(result.shape, result.dtype, "C", "anything")


def log(call: Call) -> None:
    """Issue the kernels of a call whose work is done, in the current stream."""
    _log(virtual_gpu(), call)


@contextmanager
def capturing() -> Iterator[list[Call]]:
    """Compute the calls of a block, and list them in place of logging them."""
    calls: list[Call] = []
    token = captured.set(calls)
    try:
        yield calls
    finally:
        captured.reset(token)


def require_device(*values: object) -> None:
    """Refuse arrays and lists on the host, as CuPy does. Numbers and None pass."""
    for value in values:
        if isinstance(adopted(value), HostArray | list | tuple | range):
            raise unsupported(value)


def on_device(value: object) -> ndarray:
    """`value`, which must be a device array."""
    if not isinstance(array := adopted(value), ndarray):
        raise unsupported(value)
    return array


def unsupported(value: object) -> TypeError:
    return needing_device_array(
        TypeError(
            f"Unsupported type {type(value)}. A kernel cannot reach the host's memory: upload it "
            "with cp.asarray, or download the other arrays with .get()."
        )
    )


def check_out(out: object, shape: Lengths) -> None:
    if not isinstance(out, ndarray):
        raise needing_device_array(
            TypeError(f"out must be a cupy.ndarray, not a {type(out).__name__}.")
        )
    if out.shape != shape:
        raise ValueError(f"Out shape is mismatched: it is {out.shape}, and the result's {shape}.")


def _log(device: VirtualDevice, call: Call) -> None:
    arrays = call.reads + call.writes
    if not any(array.size for array in (arrays if call.kind.waits else call.writes)):
        return
    if (calls := captured.get()) is not None:
        calls.append(call._replace(reads=_lasting(call.reads), writes=_lasting(call.writes)))
        return
    stream = streams.current_stream(device)
    reads = tuple([array.region for array in call.reads])
    writes = tuple([array.region for array in call.writes])
    kernel = costs.kernel(call) if call.kind.kernels else {}
    for step in call.kind.steps:
        if step in KERNEL:
            fields = kernel.copy()
            fields["reads"], fields["writes"] = reads, writes
            device.issue(stream, "kernel", fields, arrays)
        else:
            device.issue(stream, *_minor_step(call, step))


def _lasting(arrays: tuple[VirtualArray, ...]) -> tuple[VirtualArray, ...]:
    """Those that are in device memory. To list the others would keep every temporary alive."""
    return tuple(raw for raw in arrays if raw.allocation.description != SCRATCH)


def _minor_step(call: Call, step: str) -> tuple[str, OperationFields]:
    """A step on CuPy's own small buffers, whose sizes are not followed: it counts as one number."""
    if step in READBACK:
        return "d2h", {"nbytes": 4, "pageable": True, "name": call.name.removeprefix("cupy_")}
    if step in MEMSET:
        cost = LibraryCost("memset", issue_seconds=0)
        return "kernel", {"name": "memset", "work": KernelWork(1, 1), "library": cost}
    return step, {"nbytes": 4, "library": LibraryCost("copy", issue_seconds=0)}


def check_budget(name: str, details: Mapping[str, float]) -> None:
    """Refuse a call whose `flops`, or whose `calls` of a Python function, would take minutes."""
    steps = details.get("flops", 0) / _FLOPS_A_STEP + details.get("calls", 0)
    if steps > current_budget():
        raise HostLimitError(
            f"This {name.removeprefix('cupy_')} would keep the virtual GPU's CPU busy for about "
            f"{format_seconds(steps / 1e6)}. Use smaller arrays, predict the time alone with "
            f"gpulab.trace(dry_run=True), or allow it: `with gpulab.work_budget({2 * steps:.0e}):`."
        )
