"""Launches of stats.cu, and the merging of its tallies."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import RawLaunch
from gpulab.kernels.engine.items import instance, streaming_work

_MAX_BLOCKS = 128
_ITEMS_PER_BLOCK = 4096
_TWIN_ITEMS = 1 << 18
"""The twin works in pieces of this size, so that its doubles stay small whatever the chunk."""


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


@functools.cache
def tally_dtype(item: np.dtype) -> np.dtype:
    """`Tally` in stats.cu."""
    exact = "f8" if item.kind in "fc" else "u8" if item == np.uint64 else "i8"
    sums = [(name, "f8") for name in ("re", "re_lost", "im", "im_lost", "squares")]
    halves = [("upper", "i8"), ("lower", "i8")]
    return np.dtype([("count", "i8"), *sums, *halves, ("min", exact), ("max", exact)])


def tally_bytes(item: np.dtype, chunk_items: int) -> int:
    """Room for one tally a block."""
    return min(-(-chunk_items // _ITEMS_PER_BLOCK), _MAX_BLOCKS) * tally_dtype(item).itemsize


def stats(x: DeviceArray, tallies: DeviceArray, turn: int, block_size: int) -> RawLaunch:
    """Fold `x` into the bytes `tallies`, which have seen `turn` chunks before."""
    blocks = tallies.nbytes // tally_dtype(x.dtype).itemsize
    work = streaming_work(2 * x.size, x.nbytes, blocks, block_size)
    return RawLaunch(
        instance("stats.cu", "stats", x.dtype),
        _stats,
        (x, np.int64(x.size), tallies, np.int64(turn)),
        (2,),
        replace(work, global_sectors=2 * work.global_sectors, float64_ops=12 * x.size / 32),
    )


def _stats(x: np.ndarray, n: int, raw: np.ndarray, turn: int) -> None:
    """One block does it all here, so the other tallies stay empty."""
    tallies = raw.view(tally_dtype(x.dtype))
    if turn == 0:
        raw[:] = 0
    parts = [_tally(x[start : start + _TWIN_ITEMS]) for start in range(0, n, _TWIN_ITEMS)]
    tallies[:1] = _merged(np.concatenate([tallies[:1], *parts]))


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
    """The sum, and what rounding it to a double loses."""
    if not np.isfinite(np.abs(values).sum()):
        return values.sum(), 0.0
    terms = [*values.tolist(), extra]
    total = math.fsum(terms)
    return total, math.fsum([*terms, -total])


def summarize(raw: np.ndarray, item: np.dtype, count: int) -> Summary:
    """The summary of `count` items, from the bytes of every tally."""
    tally = _merged(raw.view(tally_dtype(item)))[0]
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
