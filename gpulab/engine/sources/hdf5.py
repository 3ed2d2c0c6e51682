"""HDF5 datasets, which include the variables of netCDF-4 and MATLAB 7.3 files. h5py reads them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gpulab.engine.sources.datasets import MOST_MEMBERS, only_dataset
from gpulab.engine.sources.extras import import_extra
from gpulab.engine.sources.handle import FileHandle, FileStamp
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import StoredArray
from gpulab.engine.sources.sliced import SlicedSource, coding_warning, layout_of
from gpulab.errors import GpuLabError

if TYPE_CHECKING:
    from h5py import Dataset, File

SIGNATURE = rb"(?:.{512})?\x89HDF\r\n\x1a\n"


class DatasetReference(NamedTuple):
    """An h5py dataset by name, since the object itself cannot be pickled."""

    path: str
    name: str


def read_header(handle: FileHandle, options: SourceOptions) -> StoredArray:
    """A dataset that lies bare in the file is read as any file is, with no help from h5py."""
    with _open_dataset(handle.name, options.dataset) as dataset:
        label = f"{dataset.name} in {handle.name}"
        layout, warning = layout_of(dataset, label), coding_warning(dataset, label)
        others = tuple(_stamps(dataset)[1:] if _is_in(dataset, handle) else _stamps(dataset))
        if not others and (start := _bare_start(dataset)) is not None:
            return StoredArray(layout, start, warning=warning)
        name = options.dataset or dataset.name
    decoder = partial(_open_dataset, os.path.abspath(handle.name), name)
    return StoredArray(layout, open_decoder=decoder, companions=others, warning=warning)


def is_dataset(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("h5py"), "Dataset", ()))


def check_open(dataset: "Dataset") -> None:
    if not dataset.id.valid:
        raise GpuLabError("The dataset's HDF5 file is closed. Use it inside the `with` block.")


def attach_file(source: SlicedSource, dataset: "Dataset") -> None:
    """Tell a source which files hold the caller's dataset."""
    source.stamps, source.place = _stamps(dataset), dataset.name
    if source.stamps and dataset.name:
        source.name = f"{dataset.name} in {dataset.file.filename}"
        source.reference = DatasetReference(source.stamps[0].name, dataset.name)
        source.is_read_only = dataset.file.mode == "r"


@contextmanager
def _open_dataset(path: str, name: str | None) -> Iterator["Dataset"]:
    h5py = import_extra("h5py", "hdf5", f"{path} is an HDF5 or netCDF-4 file")
    try:
        file = h5py.File(path, "r")
    except OSError as error:
        raise GpuLabError(
            f"The HDF5 header of {path} cannot be read ({error!s:.200}). Close any program that "
            f"is writing it, copy it again, or take it as bare items with {spell(raw=True)}."
        ) from error
    with file:
        found = file.get(name) if name else None
        if not isinstance(found, h5py.Dataset):
            found = file[only_dataset(path, _dataset_names(file), name)]
        yield found


def _dataset_names(file: "File") -> list[str]:
    members: list[str] = []

    def note(name: str) -> bool | None:
        members.append(name)
        return len(members) >= MOST_MEMBERS or None  # Anything but None ends the visit.

    file.visit(note)
    names = [name for name in members if is_dataset(file[name])]
    return names if len(members) < MOST_MEMBERS else [*names, "..."]


def _bare_start(dataset: "Dataset") -> int | None:
    """HDF5 has types that NumPy lacks, such as 12-bit integers, and converts them as it reads."""
    from h5py import h5t

    written = dataset.id.get_storage_size() == dataset.nbytes > 0
    bare = written and dataset.id.get_type() == h5t.py_create(dataset.dtype)
    return dataset.id.get_offset() if bare else None


def _is_in(dataset: "Dataset", handle: FileHandle) -> bool:
    """A link may lead to a dataset in another file."""
    return os.path.samefile(dataset.file.filename, handle.name)


def _stamps(dataset: "Dataset") -> list[FileStamp]:
    """The dataset's own file, then those that it draws its items from."""
    own = os.path.abspath(dataset.file.filename)
    names = [own, *(name for name, _, _ in dataset.external or ())]
    if dataset.is_virtual:
        parts = {part.file_name for part in dataset.virtual_sources()} - {"."}
        names += [os.path.join(os.path.dirname(own), name) for name in sorted(parts)]
    return [FileStamp.of(name) for name in names if os.path.isfile(name)]
