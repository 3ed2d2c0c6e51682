"""How a result differs from its reference, in words."""

from typing import Any

import numpy as np


def difference(got: Any, expected: Any, name: str, tolerance: float) -> str | None:
    """None if they agree. Integers must be equal, and NaN agrees with nothing."""
    want, have = np.asarray(expected), _as_numbers(got)
    if have is None:
        return f"Expected {name} to be {_kind(want)}, got {_clipped(repr(got))}."
    if have.shape != want.shape:
        return f"Expected {name} to be {_kind(want)}, got {_kind(have)}."
    wrong = ~_agree(have, want, tolerance)
    if not wrong.any():
        return None
    if not want.ndim:
        return f"Expected {name} to be {_shown(want)}, got {_shown(have)}."
    places = np.argwhere(wrong)
    first = tuple(places[0])
    item = f"{name}[{', '.join(map(str, first))}]"
    sentences = [
        f"Expected {item} to be {_shown(want[first])}, got {_shown(have[first])}.",
        _extent(wrong),
    ]
    if have.dtype.kind in "fc" and np.isnan(have[wrong]).all():
        sentences.append("NaN is what memory holds here until it is written.")
    return " ".join(sentences)


def _as_numbers(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "biufc" else None


def _agree(have: np.ndarray, want: np.ndarray, tolerance: float) -> np.ndarray:
    """An item near zero is judged by the typical item, as sums that cancel keep their error."""
    if want.dtype.kind not in "fc":
        return np.asarray(have == want)
    size, finite = np.abs(want), np.isfinite(want)
    typical = np.median(size[finite]) if finite.any() else 0
    with np.errstate(all="ignore"):
        close = np.abs(have - want) <= tolerance * np.maximum(size, typical)
    return np.where(finite, close, have == want)


def _extent(wrong: np.ndarray) -> str:
    count, size = int(wrong.sum()), wrong.size
    if count == size:
        return "Every item is wrong."
    share = f"{count:,} of {size:,} items {'is' if count == 1 else 'are'} wrong."
    if wrong.reshape(-1)[size - count :].all():
        return f"Only the last {share}"
    return share


def _kind(array: np.ndarray) -> str:
    return f"an array of shape {array.shape}" if array.ndim else _shown(array)


def _shown(number: Any) -> str:
    return f"{number:.7g}" if number.dtype.kind in "fc" else str(number)


def _clipped(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:57]}..."
