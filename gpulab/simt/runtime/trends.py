"""Corrects the sample of a long loop whose turns grow or shrink, as in a triangular nest."""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from gpulab.simt.runtime.machine import SimtMachine


def followed(machine: SimtMachine, numbers: Generator[int]) -> Generator[int]:
    """The same iterations. Those not counted are taken to lie on a line between those that are."""
    counter, times = machine.counter, machine.times
    turns, sizes, counted = [], [], 0.0
    with closing(numbers):
        if not counter or not machine.sampling:
            yield from numbers
            return
        for number in numbers:
            before, weight = counter.issued + counter.missed, machine.counter and machine.times
            yield number
            if weight:
                size = counter.issued + counter.missed - before
                turns.append(number)
                sizes.append(size * times / weight)
                counted += size
    if turns and len(turns) <= turns[-1] - turns[0]:
        whole = np.diff(turns) @ np.add(sizes[:-1], sizes[1:]) / 2 + (sizes[0] + sizes[-1]) / 2
        counter.missed += float(whole) - counted
