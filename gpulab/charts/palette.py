"""Colours that colour-blind readers can tell apart, on a light page or a dark one."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Okabe and Ito's set, less its black.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
SKY, RED, YELLOW = "#56b4e9", "#d55e00", "#f0e442"
GREY = "#999999"
GRID = "rgba(128,128,128,0.25)"

_CYCLE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW)
# Five stops of viridis, whose lightness rises steadily.
_RAMP = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])


def colour(index: int) -> str:
    """The colour of chunk or series `index`. They repeat after seven."""
    return _CYCLE[index % len(_CYCLE)]


def shades(shares: ArrayLike) -> NDArray[np.uint8]:
    """Red, green and blue for each share: dark at 0, bright at 1, grey for NaN."""
    stops = np.linspace(0, 1, len(_RAMP))
    channels = [np.interp(np.asarray(shares, float), stops, ramp) for ramp in _RAMP.T]
    return np.nan_to_num(np.stack(channels, axis=-1), nan=0x99).astype(np.uint8)


def shade(share: float) -> str:
    """The colour for one share between 0 and 1."""
    return "#" + shades(share).tobytes().hex()


def ink_on(background: str) -> str:
    """Black or white, whichever reads better on `background`."""
    red, green, blue = bytes.fromhex(background[1:])
    return "#000" if 0.299 * red + 0.587 * green + 0.114 * blue > 115 else "#fff"
