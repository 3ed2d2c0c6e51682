"""What a chart holds. All text is plain: whatever draws it escapes it."""

import base64
import math
import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpulab.charts import palette

LETTER_WIDTH = 6.6
"""Pixels that an average letter of a label takes, at the full size of font."""
FONT_SIZE, SMALLEST_FONT = 12, 8


@dataclass(frozen=True, slots=True)
class Axis:
    """Runs from `first` (left or bottom) to `last`. The title names the unit."""

    title: str
    first: float
    last: float
    log: bool = False
    ticks: Mapping[float, str] | None = None
    """Labels by position. Round numbers are chosen where there are none."""

    @property
    def gridded(self) -> bool:
        """Whether lines run from its ticks: they help on a scale, but not on a list of names."""
        return self.ticks is None or self.log

    def share(self, value: float) -> float:
        """How far along the axis `value` lies: 0 at `first`, 1 at `last`."""
        scale = math.log10 if self.log else float
        return (scale(value) - scale(self.first)) / (scale(self.last) - scale(self.first))


@dataclass(frozen=True, slots=True)
class Box:
    """A filled rectangle: a span, a bar or a cell of a map."""

    left: float
    right: float
    low: float
    high: float
    colour: str
    label: str = ""
    """Written inside, if it fits."""
    hover: str = ""
    marked: bool = False
    choice: Mapping[str, Any] | None = None
    """The settings that a click on it picks in an explorer."""


@dataclass(frozen=True, slots=True)
class Line:
    """Points joined in order, named in the legend."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    colour: str
    hover: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Rule:
    """A dashed line across the chart, at a value to compare with."""

    at: float
    label: str = ""
    upright: bool = True


@dataclass(frozen=True, slots=True)
class Raster:
    """Shares between 0 and 1 that fill the chart as an image, row 0 at the top."""

    shares: np.ndarray = field(compare=False)

    def address(self) -> str:
        """The image as a PNG in a `data:` address."""
        pixels = palette.shades(self.shares)
        height, width, _ = pixels.shape
        rows = b"".join(b"\0" + row.tobytes() for row in pixels)
        header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
        png = b"\x89PNG\r\n\x1a\n"
        for part in (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"):
            png += struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part))
        return "data:image/png;base64," + base64.b64encode(png).decode()


@dataclass(frozen=True, repr=False)
class ChartData:
    """One pair of axes and what lies on them."""

    title: str
    basis: str
    """Where the numbers came from, such as "predicted for NVIDIA H200". Always in view."""
    x: Axis
    y: Axis
    boxes: Sequence[Box] = ()
    lines: Sequence[Line] = ()
    rules: Sequence[Rule] = ()
    raster: Raster | None = None
    key: Mapping[str, str] = field(default_factory=dict)
    """Colours of boxes, by what they mean."""
    note: str = ""
    height: int = 240
    """Pixels between the bottom and the top of the y axis."""
    labels_spill: bool = False
    """Whether a label that does not fit in its box goes to the right of it, or is left out."""

    @property
    def legend(self) -> dict[str, str]:
        return {**self.key, **{line.name: line.colour for line in self.lines if line.name}}

    @property
    def left_margin(self) -> int:
        """Pixels that the y axis needs for its labels and title."""
        letters = max(map(len, self.y.ticks.values()), default=0) if self.y.ticks else 6
        return round(letters * LETTER_WIDTH) + (38 if self.y.title else 16)

    def label_room(self, box: Box) -> float:
        """The size of font that fits inside `box`, for each pixel across the plot. 0 if none."""
        across = abs(self.x.share(box.right) - self.x.share(box.left))
        tall = abs(self.y.share(box.high) - self.y.share(box.low))
        if not box.label or tall * self.height < FONT_SIZE:
            return 0.0
        return FONT_SIZE * across / (len(box.label) * LETTER_WIDTH + 2)

    def __repr__(self) -> str:
        return f"{self.title} ({self.basis})"
