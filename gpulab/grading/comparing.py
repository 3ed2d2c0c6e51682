"""How a result differs from its reference, in words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Difference(NamedTuple):
    problem: str
    kind: str | None
    """Which of a test's hints fits it."""


def difference(got: object, expected: ArrayLike, name: str, tolerance: float) -> Difference | None:
    """None if they agree. Integers must be equal, and NaN agrees with nothing."""
    want, have = np.asarray(expected), _as_numbers(got)
    expectation = f"Expected {name} to be {_described(want)}"
    if got is None:
        return Difference(f"{expectation}, got None. Does the function return its result?", None)
    if have is None and hasattr(got, "get") and hasattr(got, "shape"):
        return Difference(f"{expectation} on the host, got a CuPy array. Use its .get().", None)
    if have is None:
        return Difference(f"{expectation}, got {_clipped(repr(got))}.", None)
    if have.shape != want.shape:
        return Difference(f"{expectation}, got {_described(have)}.", "shape")
    wrong = ~_agree(have, want, tolerance)
    if not wrong.any():
        return None
    if not want.ndim:
        return Difference(f"{expectation}, got {_shown(have)}.", "value")
    first = tuple(np.argwhere(wrong)[0])
    item = f"{name}[{', '.join(map(str, first))}]"
    problem = f"Expected {item} to be {_shown(want[first])}, got {_shown(have[first])}. "
    problem, kind = problem + _extent(wrong), "value"
    if have.dtype.kind in "fc" and np.isnan(have[wrong]).all():
        problem, kind = f"{problem} NaN is what memory holds here until it is written.", "unwritten"
    return Difference(problem, "tail" if _is_tail(wrong) else kind)


def _as_numbers(value: object) -> np.ndarray | None:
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
    if not _is_tail(wrong):
        return f"{_share(count, size)} wrong."
    if count > size - count:
        return f"Only the first {_share(size - count, size)} right."
    return f"Only the last {_share(count, size)} wrong."


def _share(count: int, size: int) -> str:
    return f"{count:,} of {size:,} items {'is' if count == 1 else 'are'}"


def _is_tail(wrong: np.ndarray) -> bool:
    """Whether the items start right, and are all wrong from some point on."""
    right = wrong.size - int(wrong.sum())
    return right > 0 and not wrong.reshape(-1)[:right].any()


def _described(array: np.ndarray) -> str:
    return f"an array of shape {array.shape}" if array.ndim else _shown(array)


def _shown(number: np.ndarray | np.generic) -> str:
    return f"{number:.7g}" if number.dtype.kind in "fc" else str(number)


def _clipped(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:57]}..."
