"""The kernels that turn a source's stored bytes into the items an op wants."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gpulab.devices.launches import Launch
from gpulab.engine.layout import Encoding
from gpulab.kernels.engine import decode


class Pass(NamedTuple):
    """One kernel over a chunk: `launch(x, block_size)` in place, else `launch(x, out, ...)`."""

    launch: Callable[..., Launch]
    dtype: np.dtype
    """Of what it leaves."""
    in_place: bool


def uploaded_dtype(encoding: Encoding) -> np.dtype:
    """How the first pass, or the op if there is none, sees what was uploaded."""
    return np.dtype("u1") if _is_packed(encoding) else encoding.stored.newbyteorder("=")


def _is_packed(encoding: Encoding) -> bool:
    return encoding.packed24 or (encoding.channels > 1 and not encoding.iq)


def passes(encoding: Encoding, wanted: np.dtype) -> list[Pass]:
    """Native floats need none; big-endian ones, one."""
    steps = [_iq_pass(encoding)] if encoding.iq else _plain_passes(encoding)
    if wanted != encoding.dtype:
        steps.append(Pass(decode.convert, wanted, in_place=False))
    return steps


def _iq_pass(encoding: Encoding) -> Pass:
    launch = partial(
        decode.join_iq,
        channel=encoding.channel,
        swap=not encoding.stored.isnative,
        scale=encoding.scale,
        zero=encoding.zero,
    )
    return Pass(launch, encoding.dtype, in_place=False)


def _plain_passes(encoding: Encoding) -> list[Pass]:
    stored, decoded = encoding.stored.newbyteorder("="), encoding.dtype
    steps = []
    if _is_packed(encoding):
        width = encoding.stride_bytes // encoding.channels
        # A 24-bit sample lacks its lowest byte, which little-endian order puts first.
        pad = int(encoding.packed24 and encoding.stored.str[0] == "<")
        unpack = partial(decode.unpack, first=encoding.channel * width, width=width, pad=pad)
        steps.append(Pass(unpack, stored, in_place=False))
    if not encoding.stored.isnative:
        steps.append(Pass(decode.swap_bytes, stored, in_place=True))
    if encoding.decoded is not None and decoded.kind in "iu":
        steps.append(Pass(partial(decode.shift, zero=int(encoding.zero)), decoded, in_place=True))
    elif encoding.decoded is not None:
        rescale = partial(
            decode.rescale, scale=encoding.scale, zero=encoding.zero, blank=encoding.blank
        )
        steps.append(Pass(rescale, decoded, in_place=False))
    return steps
