"""An experiment's results, fetched as an explorer's controls come to need them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from gpulab.devices.current import current
from gpulab.errors import GpuLabError
from gpulab.experiments.table import Row, Table
from gpulab.timeline.spans import provenance

Case = Mapping[str, Any]
"""A value for each of an experiment's settings."""
_Key = frozenset[tuple[str, Any]]


class Timings:
    """Keeps each result, so that a GPU measures a case once however often a control passes it."""

    def __init__(self, experiment: Callable[..., Table]) -> None:
        self.basis = ""
        self._experiment = experiment
        self._rows: dict[_Key, Row] = {}
        self._refusals: dict[_Key, str] = {}

    def fetch(self, cases: Iterable[Case]) -> Iterator[None]:
        """Get the results of `cases`, yielding before each, so that a newer move can cut in."""
        measuring = current().basis == "measured"
        for case in cases:
            if self._fetched(case):
                continue
            if measuring:
                yield None
            try:
                # Reading a whole recording takes little longer than reading one row of it.
                if not measuring and not self._rows:
                    self._keep(self._experiment(), case)
                if not self.has(case):
                    self._keep(self._experiment(**case), case)
            except GpuLabError as error:
                self._refusals[_key(case)] = str(error)

    def must_measure(self, cases: Iterable[Case]) -> bool:
        """Whether fetching `cases` will be slow enough to call for a first view without them."""
        return current().basis == "measured" and not all(map(self._fetched, cases))

    def has(self, case: Case) -> bool:
        """Whether `case` has been fetched, and gave a result."""
        return _key(case) in self._rows

    def of(self, case: Case, column: str) -> float:
        """One result of a case that it `has`."""
        return self._rows[_key(case)][column]

    def refusal(self, *cases: Case) -> str:
        """Why some of `cases` gave no result, a line for each reason."""
        reasons = (self._refusals.get(_key(case)) for case in cases)
        return "\n".join(dict.fromkeys(filter(None, reasons)))

    def _fetched(self, case: Case) -> bool:
        return self.has(case) or _key(case) in self._refusals

    def _keep(self, table: Table, settings: Iterable[str]) -> None:
        self.basis = provenance(table.basis, table.source)
        self._rows |= {_key({name: row[name] for name in settings}): row for row in table}


def _key(case: Case) -> _Key:
    return frozenset(case.items())
