"""Predicted time over chunk size and streams, all else held still."""

import math
from collections.abc import Iterator
from dataclasses import replace

from gpulab.charts import Cell, Chart, grid_chart
from gpulab.experiments.pipeline import PipelineSettings, predict
from gpulab.profiles import Profile
from gpulab.timeline import provenance
from gpulab.units import GiB, KiB, format_seconds, format_size
from gpulab.widgets.controls import doublings

CHUNK_SIZES = doublings(64 * KiB, 64 * GiB)
STREAMS = (1, 2, 3, 4, 6, 8, 12, 16)
_COLUMNS = 13
_DARKEST = 4
"""A cell this many times slower than the best is as dark as any."""


class PipelineMap:
    """Remembers its cells, so that a move along either axis costs nothing."""

    def __init__(self) -> None:
        self._held: object = None
        self._seconds: dict[tuple[int, int], float] = {}

    def aim(self, settings: PipelineSettings, profile: Profile, budget_bytes: int) -> None:
        """Choose the cells to show, and forget those that no longer hold."""
        held = (replace(settings, chunk_bytes=KiB, streams=1, calls="numba"), profile, budget_bytes)
        if held != self._held:
            self._held, self._seconds = held, {}
        self._settings, self._profile, self._budget_bytes = settings, profile, budget_bytes
        sizes = [size for size in CHUNK_SIZES if size <= settings.file_bytes]
        first = min(sizes.index(settings.bytes_of(0)) - _COLUMNS // 2, len(sizes) - _COLUMNS)
        self._sizes = sizes[max(first, 0) :][:_COLUMNS]

    def fill(self) -> Iterator[None]:
        """Predict the missing cells, pausing now and then to let a newer setting take over."""
        for size in self._sizes:
            for streams in STREAMS:
                if (size, streams) not in self._seconds:
                    self._seconds[size, streams] = self._predict(size, streams)
                    if self._settings.file_bytes > 32 * size or streams == STREAMS[-1]:
                        yield

    def chart(self) -> Chart:
        """The map as far as it is known."""
        best = min((each for each in self._seconds.values() if each < math.inf), default=1.0)
        unit, scale = ("s", 1.0) if best >= 1 else ("ms", 1e3)
        return grid_chart(
            f"Total time ({unit}) by chunk size and streams",
            provenance("predicted", self._profile.name),
            {str(n): [self._cell(size, n, best, scale) for size in self._sizes] for n in STREAMS},
            [format_size(size) for size in self._sizes],
            x_title="chunk size",
            y_title="streams",
            note="Brighter is faster, and a dash does not fit in memory. Click a cell to try it.",
        )

    def _predict(self, size: int, streams: int) -> float:
        settings = replace(self._settings, chunk_bytes=size, streams=streams, calls="numba")
        fits = settings.device_bytes <= self._budget_bytes
        return predict(settings, self._profile).seconds if fits else math.inf

    def _cell(self, size: int, streams: int, best: float, scale: float) -> Cell:
        seconds = self._seconds.get((size, streams))
        where = f"chunks of {format_size(size)}, streams: {streams}"
        if seconds is None:
            share, label, hover = math.nan, "", "not yet predicted"
        elif seconds == math.inf:
            share, label, hover = math.nan, "-", "does not fit in memory"
        else:
            share = 1 - math.log(seconds / best, _DARKEST)
            label = (
                f"{seconds * scale:,.0f}" if seconds * scale >= 100 else f"{seconds * scale:.3g}"
            )
            hover = f"{format_seconds(seconds)}: {seconds / best:.2f} times the best"
        here = (size, streams) == (self._settings.bytes_of(0), self._settings.streams)
        here &= self._settings.calls == "numba"
        return Cell(
            share, label, f"{where}\n{hover}", here, {"chunk_size": size, "streams": streams}
        )
