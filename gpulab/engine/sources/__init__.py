"""Where items come from. A source delivers stored bytes; the GPU decodes them."""

import os
from dataclasses import replace
from types import GeneratorType
from typing import cast

import numpy as np

from gpulab.devices.virtual.arrays import VirtualArray
from gpulab.engine.sources import hdf5, sigmf, zarr_store
from gpulab.engine.sources.arrays import open_array
from gpulab.engine.sources.base import FileExtent, Source
from gpulab.engine.sources.blocks import Sliceable
from gpulab.engine.sources.file_list import open_file_list
from gpulab.engine.sources.files import open_file
from gpulab.engine.sources.fingerprints import fingerprint
from gpulab.engine.sources.handle import user_name
from gpulab.engine.sources.options import SourceOptions
from gpulab.engine.sources.selection import select_from_array
from gpulab.engine.sources.sliced import SlicedSource, coding_warning, layout_of
from gpulab.engine.sources.warning import warn
from gpulab.errors import GpuLabError
from gpulab.unbacked import HostArray

__all__ = ["FileExtent", "Sliceable", "Source", "SourceOptions", "fingerprint", "open_source"]


def open_source(source: object, options: SourceOptions) -> Source:
    """Open a path, a list of paths or an array, and check it against `options`.

    Use the result in a `with` block.
    """
    if isinstance(source, str | os.PathLike):
        return _open_path(user_name(source), options)
    if isinstance(source, HostArray):
        return open_array(cast(np.ndarray, source), options)
    if isinstance(source, list) and not source:
        raise GpuLabError("The list of files is empty. If a pattern made it, check the pattern.")
    if isinstance(source, list) and all(isinstance(each, str | os.PathLike) for each in source):
        names = [user_name(each) for each in source]
        if names[1:] and zarr_store.is_store(names[0]):
            raise GpuLabError(
                f"{names[0]} is a Zarr store, and a list joins only files. Run each by itself, or "
                "join their arrays with `dask.array.concatenate` and give that."
            )
        return open_file_list(names, options) if names[1:] else _open_path(names[0], options)
    if isinstance(source, hdf5.DatasetReference):
        return open_file(source.path, replace(options, dataset=source.name))
    if _is_sliceable(source):
        return _open_sliceable(cast(Sliceable, source), options)
    if isinstance(source, GeneratorType | map | filter | set):
        raise GpuLabError(
            f"The source is a {type(source).__name__}, which may give its files in any order. "
            "Make it a list in the order that you want, as with `sorted`."
        )
    raise GpuLabError(
        f"The source is of type {type(source).__name__}. Give a file's path, a list of paths, or "
        "an array on the host: `np.asarray(x)` makes one from a list of numbers, and `x.get()` "
        "from a CuPy array."
    )


def _open_path(name: str, options: SourceOptions) -> Source:
    if os.path.isfile(name):
        return open_file(name, options)
    if zarr_store.is_store(name):
        array = zarr_store.open_store(name, options.dataset)
        source = _open_sliceable(array, replace(options, dataset=None))
        source.reference = os.path.abspath(name)
        return source
    # SigMF's own tools name a recording by what its two files share.
    return open_file(name + sigmf.META if os.path.isfile(name + sigmf.META) else name, options)


def _is_sliceable(source: object) -> bool:
    if hdf5.is_dataset(source):
        hdf5.check_open(source)
    on_device = isinstance(source, VirtualArray) or hasattr(
        type(source), "__cuda_array_interface__"
    )
    if on_device or isinstance(source, np.generic):
        return False
    return all(hasattr(source, name) for name in ("shape", "dtype", "__getitem__"))


def _open_sliceable(array: Sliceable, options: SourceOptions) -> Source:
    name = f"The {type(array).__name__}"
    layout = select_from_array(name, layout_of(array, name), options).layout
    if warning := coding_warning(array, name):
        warn(warning)
    if zarr_store.is_array(array):
        return zarr_store.ZarrSource(name, array, layout)
    source = SlicedSource(name, array, layout)
    if hdf5.is_dataset(array):
        hdf5.attach_file(source, array)
    return source
