"""Files of every format, written as other programs write them, and a plain way to read a source."""

import struct

import numpy as np

from gpulab.engine.sources import SourceOptions, open_source

_GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")


def read(source, *, piece_bytes=199, **options):
    """What a source holds, decoded on the host from pieces that split its items."""
    with open_source(source, SourceOptions(**options)) as opened:
        layout, stored = opened.layout, np.empty(opened.layout.stored_bytes, np.uint8)
        for start in reversed(range(0, stored.size, piece_bytes)):
            opened.read_into(stored[start : start + piece_bytes], start)
    return _decode(stored, layout.encoding).reshape(layout.shape, order=layout.order)


def _decode(stored, encoding):
    if encoding.packed24:
        low_byte = (0, 1) if encoding.stored.str[0] == ">" else (1, 0)
        stored = np.pad(stored.reshape(-1, 3), ((0, 0), low_byte)).ravel()
    if encoding.iq:
        parts = stored.view(encoding.stored) * encoding.scale + encoding.zero
        return parts.view("c16")[encoding.channel :: encoding.channels].astype(encoding.decoded)
    items = stored.view(encoding.stored)[encoding.channel :: encoding.channels]
    if encoding.decoded is None:
        return items.astype(encoding.dtype)
    if encoding.decoded.kind in "iu":
        return (items.astype(object) + int(encoding.zero)).astype(encoding.decoded)
    scaled = np.where(items == encoding.blank, np.nan, items * encoding.scale + encoding.zero)
    return scaled.astype(encoding.decoded)


def write(path, *parts):
    path.write_bytes(b"".join(p if isinstance(p, bytes) else p.tobytes() for p in parts))
    return path


def fortran_records(*arrays, marker="<i4"):
    lengths = [np.array(array.nbytes, marker).tobytes() for array in arrays]
    return b"".join(n + array.tobytes() + n for n, array in zip(lengths, arrays, strict=True))


def wav(data, bits, channels=1, *, tag=1, form=b"RIFF", extensible=False, size=None, after=b""):
    """A WAV file's bytes, with a chunk of odd length before the samples."""
    order = ">" if form == b"RIFX" else "<"

    def chunk(name, body, claimed=None):
        length = struct.pack(f"{order}I", len(body) if claimed is None else claimed)
        return name + length + body + bytes(len(body) % 2)

    frame = channels * bits // 8
    fields = 0xFFFE if extensible else tag, channels, 8000, 8000 * frame, frame, bits
    description = struct.pack(f"{order}HHIIHH", *fields)
    if extensible:
        description += struct.pack("<HHIH", 22, bits, 0, tag) + _GUID_TAIL
    body = chunk(b"fmt ", description) + chunk(b"LIST", b"INFO!")
    body += chunk(b"data", data, 0xFFFFFFFF if form == b"RF64" else size) + after
    if form == b"RF64":
        body = chunk(b"ds64", struct.pack("<QQQI", len(body) + 40, len(data), 0, 0)) + body
    return chunk(form, b"WAVE" + body)


def fits(stored, **cards):
    """A FITS file's bytes, holding exactly these stored items."""
    bitpix = 8 * stored.itemsize * (-1 if stored.dtype.kind == "f" else 1)
    axes = {f"NAXIS{n}": length for n, length in enumerate(stored.shape[::-1], 1)}
    fields = {"SIMPLE": "T", "BITPIX": bitpix, "NAXIS": stored.ndim} | axes | cards
    header = "".join(f"{key:<8}= {value:>20}".ljust(80) for key, value in fields.items()) + "END"
    data = stored.astype(stored.dtype.newbyteorder(">")).tobytes()
    return (header + " " * (-len(header) % 2880)).encode() + data + bytes(-len(data) % 2880)
