"""Sizes, times and rates, as people type and read them."""

import numbers
import re
from decimal import Decimal

from gpulab.errors import GpuLabError

KiB, MiB, GiB = 1 << 10, 1 << 20, 1 << 30

Size = int | float | str

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?"
_SIZE = re.compile(rf"({_NUMBER})\s*(?:([kmgt])(i?))?(?:b|bytes?)?", re.IGNORECASE)


def parse_size(size: Size, name: str = "size") -> int:
    """Bytes in `size`. `MiB` is 2**20; `M` and `MB` are 10**6. `name` is for the error."""
    typed = isinstance(size, str | numbers.Real) and not isinstance(size, bool)
    match = _SIZE.fullmatch(str(size).strip().replace("_", "")) if typed else None
    if match is None:
        raise GpuLabError(
            f"{name} is {size!r}, which is not a size. Give a number of bytes, or a number and "
            "a unit, such as '4MiB', '0.5 GiB' or '1e6'."
        )
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(Decimal(number) * (1024 if binary else 1000) ** power)


def format_size(nbytes: float) -> str:
    """`4 MiB`, `1.5 GiB` or `199 B`, to four digits."""
    for unit, scale in (("TiB", 1 << 40), ("GiB", GiB), ("MiB", MiB), ("KiB", KiB)):
        if nbytes >= scale:
            return f"{nbytes / scale:.4g} {unit}"
    return f"{nbytes:.0f} B"


def format_seconds(seconds: float) -> str:
    """`12.3 ms`, `850 µs` or `2.1 s`, to three digits."""
    if seconds >= 999.5:
        return f"{seconds:,.0f} s"
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= 0.9995 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def format_rate(bytes_per_second: float) -> str:
    """`45.2 GB/s`: decimal, as links and disks are sold."""
    gigabytes = bytes_per_second / 1e9
    return f"{gigabytes:,.0f} GB/s" if gigabytes >= 100 else f"{gigabytes:.3g} GB/s"
