"""Which device is in use."""

import functools
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from gpulab.devices.base import Device
from gpulab.devices.probe import why_no_gpu
from gpulab.devices.virtual import dry_run_device, virtual_device
from gpulab.errors import GpuLabError
from gpulab.profiles import Profile, find_profile
from gpulab.timeline import Timeline

_chosen: ContextVar[Device | None] = ContextVar("gpulab device", default=None)
_opening = threading.RLock()


def current() -> Device:
    """The device that `use` chose, else GPULAB_DEVICE's, else the best there is."""
    if device := _chosen.get():
        return device
    return _default(os.environ.get("GPULAB_DEVICE", ""))


def chosen() -> Device | None:
    """The device that `use` chose, if it did. Unlike `current`, it opens none."""
    return _chosen.get()


@functools.cache
def _default(name: str) -> Device:
    return open_device(name.strip() or "auto")


def use(device: str | Device | Profile) -> AbstractContextManager[Device]:
    """Switch to "cuda", "virtual", "virtual:h200" or "virtual:my.json", in this thread alone.

    In a `with` statement the switch lasts for the block; by itself, from here on. A profile, such
    as a what-if, stands for a virtual GPU.
    """
    if isinstance(device, Profile):
        device = virtual_device(device)
    return _Switch(device if isinstance(device, Device) else open_device(device))


class _Switch:
    """A change of the current device, which a `with` block undoes at its end."""

    def __init__(self, device: Device) -> None:
        self._device, self._token = device, _chosen.set(device)

    def __enter__(self) -> Device:
        return self._device

    def __exit__(self, *exception: object) -> None:
        _chosen.reset(self._token)

    def __repr__(self) -> str:
        return f"Now on {self._device.kind}: times are {self._device.basis} ({self._device.name})."


@contextmanager
def trace(*, dry_run: bool = False) -> Iterator[Timeline]:
    """The timeline of a block: measured on a GPU, predicted on the virtual one.

    A dry run moves no bytes and is always predicted; stream order is still checked.
    """
    if dry_run:
        device = dry_run_device(current())
        with use(device), device.trace(dry_run=True) as timeline:
            yield timeline
    else:
        with use(current()), current().trace() as timeline:
            yield timeline


def extrapolate(turns: range) -> Iterable[int]:
    """Iterate over `turns`. In a dry run, only over the first, and predict the time of the rest.

    Every turn must issue about the same work, such as one chunk, or one chunk for each stream.
    """
    if not isinstance(turns, range):
        raise GpuLabError(
            f"gpulab.extrapolate takes a range, not a {type(turns).__name__}. Loop over the "
            "chunks' numbers or offsets: gpulab.extrapolate(range(0, items, chunk))."
        )
    return current().extrapolate(turns)


def open_device(name: str) -> Device:
    """The device called `name`. One name gives one device, so its arrays outlive a `use` block."""
    kind, _, profile = str(name).strip().partition(":")
    with _opening:
        match kind.lower(), profile:
            case "auto", "":
                return _best()
            case "cuda", "":
                return _real()
            case "virtual", _:
                return virtual_device(find_profile(profile or None))
    raise GpuLabError(
        f"There is no device {name!r}. Use 'cuda', 'virtual', or 'virtual:' and a profile's "
        "name or file, such as 'virtual:h200'."
    )


@functools.cache
def _real() -> Device:
    if problem := why_no_gpu():
        raise GpuLabError(f"The GPU cannot be used. {problem}")
    from gpulab.devices.real import RealDevice

    return RealDevice()


@functools.cache
def _best() -> Device:
    if why_no_gpu() is None:
        return _real()
    device = open_device("virtual")
    # Jupyter paints standard error red, and this is no error. Elsewhere the output may be JSON.
    doctor, out = ("!gpulab", sys.stdout) if "ipykernel" in sys.modules else ("gpulab", sys.stderr)
    print(
        f"gpulab: using the virtual GPU; times are predicted for {device.name}. "
        f"`{doctor} doctor` says why.",
        file=out,
    )
    return device
