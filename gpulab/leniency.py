"""Whether a fault that a GPU would forgive, such as a race, is raised or only reported.

Other people's lessons race on purpose and overrun arrays by luck, so `gpulab.emulate` reports.
They also use huge arrays, so there the checks that cost memory look only at the start of the work.
"""

import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

_reported: set[Hashable] | None = None
"""The faults that have been printed. None while faults are raised."""
_strict_blocks: list[None] = []
"""An entry for each open `always_raised` block. Those of two threads may end in any order."""


@contextmanager
def lenient(on: bool = True) -> Iterator[None]:
    """Report such faults inside a `with` block, in every thread."""
    global _reported
    outer, _reported = _reported, set() if on else None
    try:
        yield
    finally:
        _reported = outer


@contextmanager
def always_raised() -> Iterator[None]:
    """Raise such faults inside a `with` block, even if its code asks for `lenient`.

    It is for gpulab's own tools, which catch the errors to grade or to show them.
    """
    _strict_blocks.append(None)
    try:
        yield
    finally:
        _strict_blocks.pop()


def is_on() -> bool:
    """Whether the program has asked for `lenient`, even if `always_raised` now overrules it."""
    return _reported is not None


def is_lenient() -> bool:
    """Whether a fault that is found now is only to be reported."""
    return is_on() and not _strict_blocks


def report(error: Exception, place: Hashable) -> None:
    """Print `error`, unless one of its type has been printed for `place`."""
    text = f"gpulab found a fault that a GPU may hide, and went on:\n{error}"
    say_once(text, (type(error).__name__, place))


def say_once(text: str, key: Hashable) -> None:
    if _reported is not None and key not in _reported:
        _reported.add(key)
        print(text, file=sys.stderr, flush=True)
