"""Keeps a command's outputs off the files that it reads, and off each other."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gpulab.errors import GpuLabError


def check_outputs(
    outputs: Mapping[str, str | None], inputs: Sequence[str], device: str | None
) -> None:
    """Refuse, before any work, an output that by any link is another output or a file to be read.

    `outputs` gives each one's path by what a message calls it, and `device` is as the user typed.
    """
    wanted = {what: name for what, name in outputs.items() if name is not None}
    if not wanted:
        return
    taken = {_identity(name): name for name in (*_with_partners(inputs), *_profiles(device))}
    folders = [_real(name) for name in inputs if os.path.isdir(_real(name))]
    for what, name in wanted.items():
        if other := taken.get(_identity(name)):
            raise GpuLabError(
                f"The {what} {name} would overwrite {other}: it is the same file, and this "
                "command needs it. Give it a name of its own."
            )
        if folder := next((f for f in folders if _real(name).is_relative_to(f)), None):
            raise GpuLabError(
                f"The {what} {name} is inside the source {folder}, and could damage it. Choose "
                "another folder."
            )
        taken[_identity(name)] = name


def _real(name: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(name)))


def _identity(name: str) -> object:
    """A file's device and inode, or the place of one that is yet to be made."""
    with contextlib.suppress(OSError):
        status = os.stat(os.path.expanduser(name))
        return status.st_dev, status.st_ino
    return os.path.normcase(_real(name))


def _with_partners(inputs: Sequence[str]) -> Iterator[str]:
    from gpulab.engine.sources import sigmf

    for name in inputs:
        yield name
        yield from sigmf.files_of(os.path.expanduser(name))


def _profiles(device: str | None) -> Iterator[str]:
    """The one that is named, and all that are searched for a name or for the card's own."""
    from gpulab.profiles import catalog

    if named := (device or os.environ.get("GPULAB_DEVICE", "")).partition(":")[2].strip():
        yield from filter(os.path.exists, [os.path.expanduser(named)])
    for folder in (catalog.own_folder(), Path(catalog.__file__).parent):
        yield from map(str, folder.glob("*.json"))
