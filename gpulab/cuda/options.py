"""The compiler options that `cuda.jit` takes."""

import warnings
from collections.abc import Mapping

from gpulab.errors import GpuLabWarning, KernelError

_NAMES = {
    *("cache", "debug", "fastmath", "forceinline", "inline", "launch_bounds", "lineinfo", "lto"),
    *("max_registers", "opt", "shared_memory_carveout"),
}
_CARVEOUTS = ("default", "maxl1", "maxshared", *range(-1, 101))


def check_options(options: Mapping[str, object]) -> None:
    if unknown := sorted(options.keys() - _NAMES):
        raise KernelError(
            f"gpulab's cuda.jit has no option {unknown[0]}. It has device, "
            f"{', '.join(sorted(_NAMES))}."
        )
    bounds = _launch_bounds(options)
    if len(bounds) > 3 or not all(isinstance(bound, int) and bound > 0 for bound in bounds):
        raise KernelError(
            f"launch_bounds is {options['launch_bounds']!r}. Give the most threads in a block, "
            "or a tuple of up to three whole numbers that starts with it."
        )
    carveout = options.get("shared_memory_carveout")
    known = carveout.lower() if isinstance(carveout, str) else carveout
    if carveout is not None and (not isinstance(known, int | str) or known not in _CARVEOUTS):
        raise KernelError(
            f"shared_memory_carveout is {carveout!r}. Give a percentage from -1 to 100, "
            '"default", "MaxL1" or "MaxShared".'
        )
    if options.get("debug") and (options.get("opt") is not False or options.get("lineinfo")):
        advice = "On a GPU, debug=True needs opt=False, and takes the place of lineinfo=True."
        warnings.warn(advice, GpuLabWarning, stacklevel=3)


def most_threads(options: Mapping[str, object]) -> int | None:
    """The largest block that `launch_bounds` allows, if it is given."""
    return next((bound for bound in _launch_bounds(options) if isinstance(bound, int)), None)


def _launch_bounds(options: Mapping[str, object]) -> tuple[object, ...]:
    given = options.get("launch_bounds")
    return () if given is None else tuple(given) if isinstance(given, tuple | list) else (given,)
