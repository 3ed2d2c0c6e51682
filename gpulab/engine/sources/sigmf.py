"""SigMF recordings: a file of bare samples, and beside it a JSON file that describes them.

An archive is an uncompressed tar file of both, so its samples too are read where they lie.
"""

import contextlib
import itertools
import json
import os
import tarfile
from dataclasses import replace
from typing import NamedTuple

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.datasets import MOST_MEMBERS, only_dataset
from gpulab.engine.sources.dtypes import parse_sigmf_type
from gpulab.engine.sources.handle import FileHandle, FileStamp
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import StoredArray
from gpulab.engine.sources.warning import warn
from gpulab.errors import GpuLabError
from gpulab.units import MiB, format_size

META, DATA, ARCHIVE = ".sigmf-meta", ".sigmf-data", ".sigmf"
MOST_METADATA_BYTES = 64 * MiB
"""Room for about 300,000 annotations."""


class Metadata(NamedTuple):
    """What a recording's JSON says of where its samples are, and how they are stored."""

    encoding: Encoding
    channels: int
    sample_rate: float | None
    header_bytes: int
    trailing_bytes: int
    data_name: str | None
    """The samples' file, where it is not named after the metadata."""


class Recording(NamedTuple):
    """A pair of files, of which the metadata have been read."""

    data_name: str
    metadata: Metadata
    stamp: FileStamp


def find_recording(name: str, options: SourceOptions) -> Recording | None:
    """The pair that `name` is one of. None for samples that are to be read as a raw file."""
    stem, suffix = os.path.splitext(name)
    if suffix == DATA and (options.offset_bytes or not os.path.exists(stem + META)):
        return None
    with FileHandle(stem + META) as handle:
        metadata, stamp = _read_metadata(handle, 0, handle.size), handle.stamp
    data_name = stem + DATA
    if suffix == META and metadata.data_name:
        data_name = os.path.join(os.path.dirname(name), metadata.data_name)
    if suffix == DATA and _asks_for_stored_values(metadata.encoding, options.encoding):
        return None
    return Recording(data_name, metadata, stamp)


def files_of(name: str) -> list[str]:
    """The files of the pair that `name` is one of, or is the stem of. Empty if there is none."""
    stem = name.removesuffix(META).removesuffix(DATA)
    if not os.path.isfile(stem + META):
        return []
    with contextlib.suppress(GpuLabError):  # Whoever reads the recording will hear of it.
        if recording := find_recording(stem + META, SourceOptions()):
            return [stem + META, recording.data_name]
    return [stem + META, stem + DATA]


def describe(recording: Recording, handle: FileHandle, options: SourceOptions) -> StoredArray:
    """The samples in a pair's data file."""
    samples = _samples(handle.name, recording.metadata, 0, handle.size, options)
    return replace(samples, companions=(recording.stamp,))


def read_archive(handle: FileHandle, options: SourceOptions) -> StoredArray:
    """The samples of the recording that `dataset` names, or of the only one."""
    with tarfile.open(handle.name, "r:") as archive:
        members = {member.name: member for member in itertools.islice(archive, MOST_MEMBERS)}
    stems = {
        os.path.basename(n)[: -len(META)]: n[: -len(META)] for n in members if n.endswith(META)
    }
    chosen = options.dataset
    if chosen is None or chosen not in stems:
        chosen = only_dataset(handle.name, list(stems), chosen)
    meta, data = members[stems[chosen] + META], members.get(stems[chosen] + DATA)
    if data is None or not data.isreg() or data.issparse():
        raise ValueError(f"it has no plain {chosen}{DATA}")
    metadata = _read_metadata(handle, meta.offset_data, meta.size)
    return _samples(handle.name, metadata, data.offset_data, data.size, options)


def _asks_for_stored_values(encoding: Encoding, stated: Encoding | None) -> bool:
    """NumPy's name for the type of I and of Q gives them apart, and unscaled."""
    stored = encoding.stored
    part = f"{stored.str[0]}f{stored.itemsize // 2}" if stored.kind == "c" else stored.str
    plain = stated is not None and stated.decoded is None and stated.stored.str == part
    return plain and stated != encoding


def _samples(
    name: str, metadata: Metadata, start: int, nbytes: int, options: SourceOptions
) -> StoredArray:
    nbytes -= metadata.header_bytes + metadata.trailing_bytes
    if nbytes < 0:
        raise ValueError("its header and trailing bytes are more than the file has")
    frames, spare = divmod(nbytes, metadata.channels * metadata.encoding.stride_bytes)
    if spare and options.count is None:
        warn(
            f"{name} ends {spare} bytes into a sample, as when a capture is cut off, and they are "
            "left out. If it was not cut off, check core:datatype and core:num_channels."
        )
    shape = (frames, metadata.channels) if metadata.channels > 1 else (frames,)
    layout = Layout(metadata.encoding, shape, interleaved=metadata.channels)
    return StoredArray(layout, start + metadata.header_bytes, metadata.sample_rate)


def _read_metadata(handle: FileHandle, start: int, nbytes: int) -> Metadata:
    try:
        if nbytes > MOST_METADATA_BYTES:
            raise ValueError(f"they are over the limit of {format_size(MOST_METADATA_BYTES)}")
        return _parse(json.loads(handle.peek(start, nbytes)))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise GpuLabError(
            f"The SigMF metadata in {handle.name} cannot be used ({reason:.200}). Mend them, or "
            f"read the samples' file with {spell(raw=True)} and a dtype such as ci16_le."
        ) from error


def _parse(document: dict) -> Metadata:
    fields, captures = document["global"], document.get("captures") or [{}]
    if fields.get("core:metadata_only"):
        raise ValueError("they say that they come with no samples")
    if (stated := parse_sigmf_type(str(fields["core:datatype"]).lower())) is None:
        raise ValueError(f"core:datatype is {fields['core:datatype']!r}, which SigMF lacks")
    encoding = replace(
        stated.encoding, stored=stated.encoding.stored.newbyteorder(stated.order or "<")
    )
    headers = [_whole(capture, "core:header_bytes", 0) for capture in captures]
    if any(headers[1:]):
        raise ValueError("headers lie between its captures, and gpulab skips only the first")
    data_name = fields.get("core:dataset")
    if data_name is not None and (data_name != os.path.basename(data_name) or "\0" in data_name):
        raise ValueError(f"core:dataset is {data_name!r}, not the name of a file beside them")
    channels, trailing = (
        _whole(fields, "core:num_channels", 1),
        _whole(fields, "core:trailing_bytes", 0),
    )
    return Metadata(
        encoding, channels, fields.get("core:sample_rate"), headers[0], trailing, data_name
    )


def _whole(fields: dict, key: str, least: int) -> int:
    value = fields.get(key, least)
    if type(value) not in (int, float) or not least <= value < 2**48 or value % 1:
        raise ValueError(f"{key} is {value!r}, not a whole number from {least} up")
    return int(value)
