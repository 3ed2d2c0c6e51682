"""Whether floats look as if they were read in the wrong byte order.

Swapped floats need not hold a NaN. But their exponents come from the low bits of the true
mantissas, and those bits are either noise or zero: so the exponents are scattered over their whole
range, or at the bottom of it. Real data can be like that too, which is why a warning also
needs the other order to look ordinary.
"""

import numpy as np

from gpulab.engine.sources.base import Source
from gpulab.engine.sources.dtypes import ORDER_NAMES
from gpulab.engine.sources.warning import warn

_PLACES, _PLACE_BYTES = 16, 1024
_GOLDEN = 0.6180339887  # Steps of this share of a file never fall in with its rows or levels.
_ENOUGH_VALUES = 16
_SCATTERED, _GATHERED = 0.45, 0.3  # Shares of the range of exponents.


def warn_if_swapped(source: Source) -> None:
    """Sample a source, and warn if its floats make sense only in the other byte order."""
    stored = source.layout.encoding.stored
    if source.swap_cure is None or stored.kind not in "fc":
        return
    part_bytes = stored.itemsize // (2 if stored.kind == "c" else 1)
    if _is_plainly_right(source, part_bytes):
        return
    values = _sample(source).view(f"{stored.str[0]}f{part_bytes}")
    if looks_swapped(values):
        odd = values[np.flatnonzero(values.view(f"u{part_bytes}"))[:3]]
        warn(
            f"{source.name} is read as {ORDER_NAMES[stored.str[0]]}-endian, and its floats look "
            f"wrong ({_listed(odd)}). In the other byte order they look right "
            f"({_listed(odd.byteswap())}), so it is probably "
            f"{ORDER_NAMES[stored.newbyteorder().str[0]]}-endian. {source.swap_cure}"
        )


def _is_plainly_right(source: Source, part_bytes: int) -> bool:
    """One read settles it for most data: the exponents are close, and the last digits are noise."""
    stored, nbytes = source.layout.encoding.stored, source.layout.stored_bytes
    place = np.empty(min(nbytes, _PLACE_BYTES), np.uint8)
    source.read_into(place, (nbytes - place.size) // 2 // stored.itemsize * stored.itemsize)
    sample = place.tobytes()[:: 1 if stored.str[0] == ">" else -1]
    tops = {byte & 0x7F for byte in set(sample[::part_bytes])} - {0}
    last_bytes = set(sample[part_bytes - 1 :: part_bytes])
    return bool(tops) and max(tops) - min(tops) < 16 and len(last_bytes) > 48


def looks_swapped(values: np.ndarray) -> bool:
    """True if these floats look wrong as they are, and right with their bytes swapped."""
    info = np.finfo(values.dtype.newbyteorder("="))
    bits = values.view(values.dtype.str.replace("f", "u")).astype(f"u{values.itemsize}")
    levels, fraction = 1 << info.nexp, (1 << info.nmant) - 1
    bits = bits[bits & fraction != 0]  # Zeros say nothing.
    if bits.max(initial=0) < 256:  # Nothing left, or subnormals too short to judge by.
        return False
    exponents = _exponents(bits, info)
    if exponents.min() > 1 and np.ptp(exponents) <= _SCATTERED * levels:  # As most files are.
        return False
    # A fill value, or one value at many scales, must count only once.
    stated = bits[np.unique(bits & fraction, return_index=True)[1]]
    here, there = _exponents(stated, info), _exponents(stated.byteswap(), info)
    if stated.size < _ENOUGH_VALUES:
        return values.itemsize > 2 and _are_swapped_round_numbers(stated, there - levels // 2)
    (low, middle, high), (other_low, _, other_high) = _quantiles(here), _quantiles(there)
    wrong = high - low > _SCATTERED * levels or middle <= 1
    right = other_high - other_low < _GATHERED * levels and 0 < other_low <= other_high < levels - 1
    return wrong and right


def _exponents(bits: np.ndarray, info: np.finfo) -> np.ndarray:
    return (bits >> info.nmant).astype(int) & ((1 << info.nexp) - 1)


def _are_swapped_round_numbers(stated: np.ndarray, other_powers: np.ndarray) -> bool:
    """A few values prove nothing, unless all would be such as 1.0 or -250: a mask, or a count."""
    half_empty = stated >> (4 * stated.itemsize) == 0
    return bool(half_empty.all() and np.median(np.abs(other_powers)) <= 16)


def _quantiles(exponents: np.ndarray) -> tuple[int, int, int]:
    """The lowest, middle and highest, with a twentieth left off each end."""
    ascending, trim = np.sort(exponents), exponents.size // 20
    return int(ascending[trim]), int(ascending[ascending.size // 2]), int(ascending[-1 - trim])


def _sample(source: Source) -> np.ndarray:
    nbytes, item_bytes = source.layout.stored_bytes, source.layout.encoding.stored.itemsize
    if nbytes <= _PLACES * _PLACE_BYTES:
        source.read_into(whole := np.empty(nbytes, np.uint8), 0)
        return whole
    places = np.empty((_PLACES, _PLACE_BYTES), np.uint8)
    last_item = (nbytes - _PLACE_BYTES) // item_bytes
    for index, place in enumerate(places):
        source.read_into(place, int(index * _GOLDEN % 1 * last_item) * item_bytes)
    return places.ravel()


def _listed(values: np.ndarray) -> str:
    with np.errstate(invalid="ignore"):  # Swapped bytes can make a signalling NaN.
        return ", ".join(f"{value:.4g}" for value in values.tolist())
