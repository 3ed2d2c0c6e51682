"""The settings that an experiment sweeps, and the reading of what a caller gave for one."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from gpulab.errors import GpuLabError
from gpulab.experiments.table import each_of, show
from gpulab.units import parse_size

_T = TypeVar("_T")
Some: TypeAlias = _T | Iterable[_T] | None
"""One value, several, or None for the standard ones."""


@dataclass(frozen=True)
class Setting:
    """One axis of a sweep. Calibration records its `standard` values."""

    name: str
    standard: tuple[Any, ...]
    limits: tuple[int, int] | None = None
    """The whole numbers that a GPU can be asked for. None allows the standard values alone."""
    unit: str = ""

    def read(self, given: Any) -> list[Any]:
        """The values in `given`, checked, in order, each once."""
        values = [self._read_one(value) for value in each_of(given)]
        if not values:
            raise GpuLabError(f"{self.name} is empty. Give at least one value, or leave it out.")
        return list(dict.fromkeys(values))

    def listed(self, values: Iterable[Any]) -> str:
        """`values` as a caller could type them."""
        return ", ".join(
            repr(show(value, self.unit)) if self.unit else repr(value) for value in values
        )

    def _read_one(self, value: Any) -> Any:
        if self.limits is None:
            if np.isscalar(value) and value in self.standard:
                return self.standard[self.standard.index(value)]
            raise GpuLabError(f"{self.name} is {value!r}. Use one of {self.listed(self.standard)}.")
        number = parse_size(value, self.name) if self.unit == "bytes" else value
        low, high = self.limits
        is_number = isinstance(number, numbers.Real) and not isinstance(number, bool)
        if not (is_number and low <= number <= high and number == int(number)):
            raise GpuLabError(
                f"{self.name} is {value!r}. Use a whole number from {show(low, self.unit)} "
                f"to {show(high, self.unit)}."
            )
        return int(number)


def powers_of_two(first: int, last: int, step: int = 1) -> tuple[int, ...]:
    """2**first, 2**(first + step), ..., 2**last."""
    return tuple(1 << power for power in range(first, last + 1, step))
