"""Checks that a list's files fit together, and works out the array that they make."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from gpulab.engine.layout import Layout
from gpulab.engine.sources import formats, raw
from gpulab.engine.sources.blocks import Sliceable
from gpulab.engine.sources.dtypes import describe_items
from gpulab.engine.sources.handle import HEAD_BYTES, FileHandle, FileStamp
from gpulab.engine.sources.options import SourceOptions
from gpulab.engine.sources.selection import StoredArray
from gpulab.engine.sources.warning import warn
from gpulab.errors import GpuLabError


class Part(NamedTuple):
    """One file's share of a list's stored bytes."""

    stamp: FileStamp
    start: int
    nbytes: int
    open_decoder: Callable[[], AbstractContextManager[Sliceable]] | None = None


class JoinedFiles(NamedTuple):
    """A list's files, end to end."""

    parts: list[Part]
    layout: Layout
    companions: list[FileStamp]
    is_raw: bool


def join_files(label: str, names: Sequence[str], options: SourceOptions) -> JoinedFiles:
    """Look at each file's start, with one open at a time. `label` is the list's name."""
    # The count is the whole list's, so says nothing of any one file.
    survey = _FileSurvey(replace(options, count=None))
    for name in names:
        survey.add(name)
    parts, arrays = survey.parts, survey.arrays
    if not arrays:
        layout = raw.whole_frames(label, sum(part.nbytes for part in parts), options)
        _warn_if_items_are_cut(parts, layout.encoding.stride_bytes)
        return JoinedFiles(parts, layout, [], is_raw=True)
    if survey.kind == "SigMF":
        _check_named_once(names)
    if warning := next((array.warning for array in arrays if array.warning), ""):
        warn(warning)
    first, rows = arrays[0].layout, sum((*array.layout.shape, 1)[0] for array in arrays)
    layout = replace(first, shape=(rows, *first.shape[1:]), order="C")
    companions = [stamp for array in arrays for stamp in array.companions]
    return JoinedFiles(parts, layout, companions, is_raw=False)


class _FileSurvey:
    """The files of a list so far. The time that each takes comes before any streaming."""

    def __init__(self, options: SourceOptions) -> None:
        self.parts: list[Part] = []
        self.arrays: list[StoredArray] = []
        self.kind = ""
        self._options = options
        self._header = b""
        """The last file's, if that and its items are the whole file."""

    def add(self, name: str) -> None:
        handle, form = formats.open_handle(name, self._options)
        try:
            kind = form.name if form else "raw"
            if self.parts and kind != self.kind:
                first = self.parts[0].stamp.name
                raise _mismatch(first, f"is read as {self.kind}", name, f"as {kind}")
            self.kind = kind
            if form is None:
                nbytes = raw.measure(handle, self._options)
                self.parts.append(Part(handle.stamp, self._options.offset_bytes, nbytes))
            else:
                self._add_array(handle, form)
        finally:
            handle.close()

    def _add_array(self, handle: FileHandle, form: formats.FileFormat) -> None:
        same_header = self._header and handle.head.startswith(self._header)
        if same_header and handle.size == (last := self.parts[-1]).stamp.size:
            self.arrays.append(self.arrays[-1])
            self.parts.append(Part(handle.stamp, last.start, last.nbytes))
            return
        self.arrays.append(array := formats.read_header(handle, form, self._options))
        self.parts.append(part := _part(handle, array))
        _check_alike(self.parts[0].stamp.name, self.arrays[0], handle.name, array)
        alone = part.start + part.nbytes == handle.size and not array.companions
        self._header = handle.head[: part.start] if alone and part.start <= HEAD_BYTES else b""


def _part(handle: FileHandle, array: StoredArray) -> Part:
    layout, nbytes = array.layout, array.layout.stored_bytes
    if layout.order == "F" and layout.has_rows:
        raise GpuLabError(
            f"{handle.name} is in Fortran order, so its rows cannot follow another file's. Save "
            "it in C order, as with `np.save(name, np.ascontiguousarray(array))`."
        )
    if array.start + nbytes > handle.size and nbytes and array.open_decoder is None:
        raise GpuLabError(
            f"{handle.name} is shorter than its header says, by "
            f"{array.start + nbytes - handle.size:,} bytes. Write or copy it again, or leave it "
            "out of the list."
        )
    return Part(handle.stamp, array.start, nbytes, array.open_decoder)


def _check_alike(first_name: str, first: StoredArray, name: str, other: StoredArray) -> None:
    a, b = first.layout, other.layout
    if a.encoding is not b.encoding and a.encoding != b.encoding:
        items = (f"holds {describe_items(layout.encoding)}" for layout in (a, b))
        raise _mismatch(first_name, next(items), name, next(items))
    if a.shape[1:] != b.shape[1:]:
        shapes = f"has shape {a.shape}", f"{b.shape}, which differ past the first axis"
        raise _mismatch(first_name, shapes[0], name, shapes[1])
    if first.sample_rate != other.sample_rate:
        rates = f"has a sample rate of {first.sample_rate}", f"of {other.sample_rate}"
        raise _mismatch(first_name, rates[0], name, rates[1])


def _mismatch(first_name: str, first_has: str, name: str, other_has: str) -> GpuLabError:
    return GpuLabError(
        f"The files of a list are joined end to end, but {first_name} {first_has} and {name} "
        f"{other_has}. Leave one out, or convert it."
    )


def _check_named_once(names: Sequence[str]) -> None:
    """A pattern such as `capture*` finds both files of each recording."""
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(os.path.splitext(name)[0], name)) != name:
            raise GpuLabError(
                f"{other} and {name} are one SigMF recording, which would be read twice. List "
                "only the .sigmf-meta files."
            )


def _warn_if_items_are_cut(parts: Sequence[Part], item_bytes: int) -> None:
    """`split` cuts anywhere, but into equal pieces. Otherwise a file has probably lost its end."""
    cut = next((part for part in parts[:-1] if part.nbytes % item_bytes), None)
    if cut and any(part.nbytes != cut.nbytes for part in parts[:-1]):
        warn(
            f"{cut.stamp.name} ends in the middle of an item, and the next file is taken to hold "
            "the rest. If it was cut short, all that follows is misread: leave it out of the list."
        )
