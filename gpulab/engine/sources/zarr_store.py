"""Zarr arrays, and the folders that hold them."""

import itertools
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from gpulab.engine.layout import Layout
from gpulab.engine.sources.datasets import MOST_MEMBERS, only_dataset
from gpulab.engine.sources.extras import import_extra
from gpulab.engine.sources.handle import FileStamp
from gpulab.engine.sources.sliced import SlicedSource
from gpulab.errors import GpuLabError
from gpulab.units import MiB, format_size

if TYPE_CHECKING:
    from zarr import Array

MOST_METADATA_BYTES = 16 * MiB

_METADATA = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")


class ZarrSource(SlicedSource):
    """A Zarr array, in any store."""

    def __init__(self, name: str, array: "Array", layout: Layout) -> None:
        super().__init__(name, array, layout)
        store = array.store
        # Zarr 2 calls a folder's or a zip file's place `path`, as Zarr 3 does a zip file's.
        place = str(getattr(store, "root", None) or getattr(store, "path", ""))
        if os.path.isdir(place):
            self.folder = Path(os.path.realpath(Path(place, array.path)))
            self.name = str(Path(place, array.path))
        elif os.path.isfile(place):
            self.name, self.stamps = place, [FileStamp.of(os.path.abspath(place))]

    def version(self) -> object:
        if self.folder is None:
            return None
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return [
            (path.relative_to(self.folder).parts, status.st_size, status.st_mtime_ns)
            for path, status in zip(paths, map(os.stat, paths), strict=True)
        ]


def is_array(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("zarr"), "Array", ()))


def is_store(name: str) -> bool:
    """Whether `name` is the folder of a Zarr array or group."""
    return any(os.path.isfile(os.path.join(name, metadata)) for metadata in _METADATA)


def open_store(name: str, dataset: str | None) -> "Array":
    """The array in a folder, or the one called `dataset` in a group."""
    zarr = import_extra("zarr", "zarr", f"{name} is a Zarr store")
    _check_metadata(Path(name))
    _check_metadata(Path(name, (dataset or "").strip("/")))
    try:
        found = zarr.open(Path(name).absolute(), mode="r")  # As text, it might pass for a URL.
        if is_array(found) and dataset is not None:
            raise GpuLabError(f"{name} is one Zarr array, not a group. Leave the dataset out.")
        if is_array(found) or (dataset and is_array(member := found.get(dataset))):
            return found if is_array(found) else member
        members = itertools.islice(found.members(max_depth=None), MOST_MEMBERS)
        names = sorted(path for path, member in members if is_array(member))
        return found[only_dataset(name, names, dataset)]
    except GpuLabError:
        raise
    except Exception as error:  # Zarr has many ways to choke on damaged metadata.
        raise GpuLabError(
            f"The Zarr metadata in {name} cannot be read ({error!s:.200}). Write or copy the "
            "store again."
        ) from error


def _check_metadata(folder: Path) -> None:
    for path in (folder / name for name in _METADATA):
        if os.path.isfile(path) and path.stat().st_size > MOST_METADATA_BYTES:
            raise GpuLabError(
                f"{path} is over the limit of {format_size(MOST_METADATA_BYTES)} for metadata. "
                "Open the array with Zarr, and give that."
            )
