"""Charts as SVG: the picture that static views show, and that stands in for plotly.js."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise

from gpulab.charts import palette
from gpulab.charts.shapes import FONT_SIZE, LETTER_WIDTH, SMALLEST_FONT, Axis, Box, ChartData, Rule

WIDTH = 560
"""A picture is scaled to its pane, and at this width its text can be read in a narrow one."""

_CARD = (
    "<style>svg{color:#222}rect{fill:#fff}"
    "@media(prefers-color-scheme:dark){svg{color:#e4e4e4}rect{fill:#1b1b1b}}</style>"
    '<rect width="100%" height="100%" rx="6"/>'
)
_EDGE = 12
_LINE_HEIGHT = 17
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def still(parts: Sequence[ChartData | str], *, inline: bool = False) -> str:
    """One picture of charts and paragraphs, top to bottom.

    An `inline` picture takes the page's text colour and has hover text. Any other brings its own
    card, light or dark as the page asks, so that it can be read on a page of either kind.
    """
    page = _Page(hover=inline)
    for part in parts:
        if isinstance(part, str):
            page.paragraph(part)
        else:
            page.chart(part)
        page.bottom += 6
    height = page.bottom + _EDGE
    look, card = ('style="width:100%;max-width:700px;height:auto"', "") if inline else ("", _CARD)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" font-family="Helvetica,Arial,sans-serif" '
        f'font-size="12" fill="currentColor" {look}>{card}{"".join(page.shapes)}</svg>'
    )


def ticks_of(axis: Axis) -> dict[float, str]:
    """The axis's own labels, or round numbers along it."""
    if axis.ticks is not None:
        return dict(axis.ticks)
    low, high = sorted((axis.first, axis.last))
    if axis.log:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        digits = (1,) if high / low > 300 else (1, 2, 5)
        values = [digit * 10.0**power for power in powers for digit in digits]
    else:
        decade = 10.0 ** math.floor(math.log10((high - low) / 8))
        step = next(decade * d for d in (1, 2, 5, 10) if (high - low) / (decade * d) <= 8)
        values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return {value: f"{value:,.10g}" for value in values if low <= value <= high}


def _plain(words: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", words), quote=False)


def _text(x: float, y: float, words: str, extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {extra}>{_plain(words)}</text>'


class _Page:
    """Shapes laid down from the top."""

    def __init__(self, hover: bool) -> None:
        self.hover = hover
        self.shapes: list[str] = []
        self.bottom = 4

    def paragraph(self, words: str, extra: str = "", letters: int = 90) -> None:
        for line in words.splitlines():
            for row in textwrap.wrap(line, letters):
                self.bottom += _LINE_HEIGHT
                self.shapes.append(_text(_EDGE, self.bottom, row, extra))

    def chart(self, chart: ChartData) -> None:
        self.paragraph(chart.title, 'font-size="14" font-weight="bold"', letters=68)
        self.paragraph(chart.basis, 'opacity=".75"')
        self.legend(chart)
        self.bottom += 24 if any(rule.label for rule in chart.rules) else 10
        self.shapes += _Plot(chart, self.bottom, self.hover).shapes()
        self.bottom += chart.height + 36
        self.paragraph(chart.note, 'opacity=".75"')

    def legend(self, chart: ChartData) -> None:
        x = float(WIDTH)
        for name, colour in chart.legend.items():
            width = 28 + len(name) * LETTER_WIDTH
            if x + width > WIDTH:
                x, self.bottom = _EDGE, self.bottom + _LINE_HEIGHT
            swatch = f'<path d="M{x:.0f} {self.bottom}h10v-10h-10z" fill="{colour}"/>'
            self.shapes += [swatch, _text(x + 14, self.bottom, name)]
            x += width


class _Plot:
    """One chart's axes, and what lies inside them."""

    def __init__(self, chart: ChartData, top: int, hover: bool) -> None:
        self.chart, self.hover = chart, hover
        self.left, self.right = chart.left_margin, WIDTH - 2 * _EDGE
        self.top, self.bottom = top, top + chart.height

    def x(self, value: float) -> float:
        return self.left + min(max(self.chart.x.share(value), 0), 1) * (self.right - self.left)

    def y(self, value: float) -> float:
        return self.bottom - min(max(self.chart.y.share(value), 0), 1) * self.chart.height

    def shapes(self) -> Iterator[str]:
        chart = self.chart
        yield from self.axes()
        if chart.raster:
            yield (
                f'<image x="{self.left}" y="{self.top}" width="{self.right - self.left}" '
                f'height="{chart.height}" preserveAspectRatio="none" '
                f'href="{chart.raster.address()}"/>'
            )
        for box in sorted(chart.boxes, key=lambda box: box.marked):
            if chart.x.share(box.left) < 1:
                yield self.box(box)
        for line in chart.lines:
            points = [
                f"{self.x(x):.1f} {self.y(y):.1f}" for x, y in zip(line.x, line.y, strict=True)
            ]
            pen = f'fill="none" stroke="{line.colour}" stroke-linecap="round"'
            yield f'<path d="M{"L".join(points)}" {pen} stroke-width="2"/>'
            yield f'<path d="M{"h0M".join(points)}h0" {pen} stroke-width="6"/>'
        yield from map(self.rule, chart.rules)

    def axes(self) -> Iterator[str]:
        chart, middle = self.chart, 'text-anchor="middle"'
        grid = f"M{self.left} {self.top}V{self.bottom}H{self.right}"
        for value, label in self.thinned(ticks_of(chart.x)):
            grid += f"M{self.x(value):.0f} {self.top}V{self.bottom}" * chart.x.gridded
            yield _text(self.x(value), self.bottom + 15, label, middle)
        for value, label in ticks_of(chart.y).items():
            grid += f"M{self.left} {self.y(value):.0f}H{self.right}" * chart.y.gridded
            yield _text(self.left - 6, self.y(value) + 4, label, 'text-anchor="end"')
        yield f'<path d="{grid}" fill="none" stroke="{palette.GRID}"/>'
        yield _text((self.left + self.right) / 2, self.bottom + 32, chart.x.title, middle)
        turned = f'{middle} transform="rotate(-90)"'
        yield _text(-(self.top + self.bottom) / 2, _EDGE + 8, chart.y.title, turned)

    def thinned(self, ticks: dict[float, str]) -> list[tuple[float, str]]:
        """Of labels that would run into each other, every second or third is kept."""
        places = list(map(self.x, ticks))
        apart = min((abs(right - left) for left, right in pairwise(places)), default=WIDTH)
        widest = max(map(len, ticks.values()), default=0) * LETTER_WIDTH + 6
        return list(ticks.items())[:: math.ceil(widest / max(apart, 1))]

    def box(self, box: Box) -> str:
        left, right = self.x(box.left), self.x(box.right)
        top, bottom = sorted((self.y(box.low), self.y(box.high)))
        outline = ' stroke="currentColor" stroke-width="2.5"' if box.marked else ""
        path = f"M{left:.1f} {top:.1f}h{max(right - left, 1):.1f}V{bottom:.1f}H{left:.1f}z"
        ending = f"><title>{_plain(box.hover)}</title></path>" if self.hover else "/>"
        shape = f'<path d="{path}" fill="{box.colour}"{outline}{ending}'
        baseline = (top + bottom) / 2 + 4
        size = int(self.chart.label_room(box) * (self.right - self.left))
        cut_off = self.chart.x.share(box.right) > 1
        if size >= (FONT_SIZE if self.chart.labels_spill else SMALLEST_FONT) and not cut_off:
            ink = f'text-anchor="middle" fill="{palette.ink_on(box.colour)}"'
            ink += f' font-size="{size}"' * (size < FONT_SIZE)
            shape += _text((left + right) / 2, baseline, box.label, ink)
        elif self.chart.labels_spill:
            shape += _text(right + 4, baseline, box.label)
        return shape

    def rule(self, rule: Rule) -> str:
        if rule.upright:
            x, y = self.x(rule.at), float(self.top)
            path = f"M{x:.0f} {self.top}V{self.bottom}"
        else:
            x, y = self.right, self.y(rule.at)
            path = f"M{self.left} {y:.0f}H{self.right}"
        anchor = 'text-anchor="end"' if x > WIDTH / 2 else ""
        dashes = f'<path d="{path}" stroke="currentColor" stroke-dasharray="4 3" opacity=".6"/>'
        return dashes + _text(x, y - 5, rule.label, anchor)
