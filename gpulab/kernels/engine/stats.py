"""Launches of stats.cu, and the merging of its tallies."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import RawLaunch
from gpulab.kernels.engine.items import exact_type, instance, streaming_work
from gpulab.schedule.work import KernelWork

_MAX_BLOCKS = 1024
_MAX_BLOCKS_A_CHANNEL = 128
_ITEMS_PER_BLOCK = 4096
_TWIN_ITEMS = 1 << 18
"""The twin works in pieces of this size, so that its doubles stay small whatever the chunk."""
_CANCELLED = 2.0**-20


@dataclass(frozen=True)
class Summary:
    """What `Stats` found. All but `count` leave NaNs out, and are None where undefined."""

    count: int
    nan_count: int
    sum: complex | float | int | None
    """Exact for integers."""
    mean: complex | float | None
    std: float | None
    """Of the population, like NumPy's default."""
    min: float | int | None
    """Complex numbers have no order, so no `min` or `max`."""
    max: float | int | None


class Channels(NamedTuple):
    """How a source's items are shared among the channels that are summarised apart."""

    number: int = 1
    run: int = 0
    """The items of each, where each lies in one piece. 0 where they take turns."""

    def items(self, channel: int, start: int, n: int) -> range:
        """Which of `n` items belong to `channel`, if they begin at item `start` of the source."""
        if not self.run:
            return range(channel, n, self.number)
        first = channel * self.run - start
        return range(max(first, 0), min(first + self.run, n))


@functools.cache
def tally_dtype(item: np.dtype) -> np.dtype:
    """`Tally` in stats.cu."""
    exact = exact_type(item)
    sums = [(name, "f8") for name in ("re", "re_lost", "im", "im_lost", "squares")]
    halves = [("upper", "i8"), ("lower", "i8")]
    return np.dtype([("count", "i8"), *sums, *halves, ("min", exact), ("max", exact)])


def tally_bytes(item: np.dtype, chunk_items: int, channels: Channels) -> int:
    """Room for one tally a block. Block `b` keeps to channel `b % channels.number`."""
    items = min(chunk_items, channels.run) or chunk_items // channels.number
    most = min(_MAX_BLOCKS_A_CHANNEL, -(-_MAX_BLOCKS // channels.number))
    return min(-(-items // _ITEMS_PER_BLOCK), most) * channels.number * tally_dtype(item).itemsize


def stats(
    x: DeviceArray, tallies: DeviceArray, turn: int, channels: Channels, start: int, block_size: int
) -> RawLaunch:
    """Fold `x`, from item `start` on, into the bytes `tallies`, which are unset at `turn` 0."""
    blocks = tallies.nbytes // tally_dtype(x.dtype).itemsize
    return RawLaunch(
        instance("stats.cu", "stats", x.dtype),
        _stats,
        (x, np.int64(x.size), tallies, *map(np.int64, (turn, *channels, start))),
        (2,),
        _work(x.size, x.nbytes, 1 if channels.run else channels.number, blocks, block_size),
    )


@functools.lru_cache(maxsize=64)
def _work(items: int, nbytes: int, gap: int, blocks: int, block_size: int) -> KernelWork:
    """Two passes. Items that lie `gap` apart fill less of each sector."""
    work = streaming_work(2 * items, nbytes, blocks, block_size, 12 * items)
    return replace(work, global_sectors=2 * min(gap * work.global_sectors, items))


def _stats(
    x: np.ndarray, n: int, raw: np.ndarray, turn: int, number: int, run: int, start: int
) -> None:
    """One block a channel does it all here, so the other tallies stay empty."""
    tallies, channels = raw.view(tally_dtype(x.dtype)), Channels(int(number), int(run))
    if turn == 0:
        raw[:] = 0
    for channel in range(number):
        if own := channels.items(channel, start, n):
            items, running = x[own.start : own.stop : own.step], tallies[channel : channel + 1]
            parts = [_tally(items[i : i + _TWIN_ITEMS]) for i in range(0, len(own), _TWIN_ITEMS)]
            running[:] = _merged(np.concatenate([running, *parts]))


def by_channel(tallies: np.ndarray, channels: Channels) -> np.ndarray:
    """One tally for each channel, from any number in which the channels take turns."""
    merged = np.empty(channels.number, tallies.dtype)
    for channel in range(channels.number):
        merged[channel : channel + 1] = _merged(tallies[channel :: channels.number])
    return merged


@np.errstate(all="ignore")
def _tally(x: np.ndarray) -> np.ndarray:
    tally = np.zeros(1, tally_dtype(x.dtype))
    if x.dtype.kind in "fc" and (missing := np.isnan(x)).any():
        x = x[~missing]
    if not x.size:
        return tally
    wide = x.astype(np.result_type(x.dtype, np.float64))
    total = wide.sum()
    wide -= total / x.size
    parts = wide.view(np.float64)
    tally["count"], tally["re"], tally["im"] = x.size, total.real, total.imag
    tally["squares"] = np.einsum("i,i", parts, parts)
    tally["min"], tally["max"] = x.real.min(), x.real.max()
    if x.dtype.kind in "biu" and x.dtype.itemsize == 8:
        tally["upper"], tally["lower"] = (x >> 32).sum(), (x & 0xFFFFFFFF).sum()
    elif x.dtype.kind in "biu":
        tally["lower"] = total  # a piece of narrow integers sums exactly in a double
    return tally


@np.errstate(all="ignore")
def _merged(tallies: np.ndarray) -> np.ndarray:
    """Many tallies as one, by the rules of `merge` in stats.cu."""
    merged, tallies = np.zeros(1, tallies.dtype), tallies.compress(tallies["count"] > 0)
    if not tallies.size:
        return merged
    counts = tallies["count"]
    merged["count"], merged["squares"] = counts.sum(), tallies["squares"].sum()
    for part in ("re", "im") if tallies["im"].any() or tallies["im_lost"].any() else ("re",):
        totals, lost = tallies[part], tallies[f"{part}_lost"]
        merged[part], merged[f"{part}_lost"] = _exact_sum(totals, lost.sum())
        distances = (totals + lost) / counts - merged[part] / merged["count"]
        merged["squares"] += (counts * distances**2).sum()
    merged["upper"] = tallies["upper"].sum() + (tallies["lower"] >> 32).sum()
    merged["lower"] = (tallies["lower"] & 0xFFFFFFFF).sum()
    merged["min"], merged["max"] = tallies["min"].min(), tallies["max"].max()
    return merged


def _exact_sum(values: np.ndarray, extra: float) -> tuple[float, float]:
    """The sum, and what rounding it to a double loses.

    `math.fsum` of thousands takes as long as a small upload, so it is kept for values that cancel.
    Rounded to a coarse grid, others add up exactly, and what is left of them is tiny.
    """
    bound = np.abs(values).sum()
    if not np.isfinite(bound):
        return values.sum(), 0.0
    coarse = np.ldexp(4.0, np.frexp(bound)[1])
    rounded = (values + coarse) - coarse
    terms = [rounded.sum(), (values - rounded).sum(), extra]
    if not abs(terms[0]) > _CANCELLED * bound:
        terms = [*values.tolist(), extra]
    total = math.fsum(terms)
    return total, math.fsum([*terms, -total])


def summarize(raw: np.ndarray, item: np.dtype, count: int) -> Summary:
    """The summary of `count` items, from the bytes of their merged tally."""
    (tally,) = raw.view(tally_dtype(item))
    counted = int(tally["count"])
    total: complex = float(tally["re"])
    if item.kind == "c":
        total = complex(tally["re"], tally["im"])
    elif item.kind != "f":
        exact = (int(tally["upper"]) << 32) + int(tally["lower"])
        # Billions of 64-bit items wrap `upper` round. The rounded sum says how many times.
        total = exact + (round((tally["re"] - exact) / 2**96) << 96)
    if not counted:
        return Summary(count, count, total, None, None, None, None)
    std = math.sqrt(tally["squares"] / counted)
    has_sum, ordered = not np.isnan(complex(total)), item.kind != "c"
    return Summary(
        count,
        count - counted,
        total if has_sum else None,
        total / counted if has_sum else None,
        None if math.isnan(std) else std,
        tally["min"].item() if ordered else None,
        tally["max"].item() if ordered else None,
    )
