"""An experiment: every mixture of its settings, measured on a GPU or looked up in a recording."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gpulab.devices.current import current
from gpulab.errors import GpuLabError
from gpulab.experiments.bench import Bench, open_bench
from gpulab.experiments.settings import Setting
from gpulab.experiments.table import Row, Table
from gpulab.profiles import Profile
from gpulab.timeline import Basis

_VERSION = 1
_DIGITS = 4

Axes = dict[str, list[Any]]

TIMING = {"seconds": "s", "spread": "fraction"}
BANDWIDTH = {**TIMING, "rate": "bytes/s"}


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """What to sweep, and how to measure one case: a value for each setting."""

    name: str
    title: str
    settings: tuple[Setting, ...]
    results: Mapping[str, str]
    """The name and unit of each column that `measure` fills."""
    measure: Callable[..., Row]
    """Takes a `Bench`, and a case as keywords."""
    predict: Callable[..., Row | None] = lambda profile, **case: None
    """Takes a `Profile` and a case that it has no recording of. None if there is no model of it."""
    refusal: Callable[[Row], str | None] = lambda case: None
    """Why a case cannot exist, on any GPU."""
    conclusions: Callable[[list[Row]], list[str]] = lambda rows: []

    def run(self, **given: Any) -> Table:
        """Sweep the `given` values, and the standard ones of each setting that is None."""
        chosen = {s.name: s.read(given[s.name]) for s in self.settings if given[s.name] is not None}
        cases, notes = self._possible(self._standard() | chosen)
        device = current()
        basis: Basis = "measured"
        if device.kind == "cuda":
            rows, source = self._measure(cases, notes), device.source
        else:
            try:
                rows, notes = self._recorded(chosen, device.profile)
                basis, source = "recorded", device.profile.gpu.name
            except GpuLabError:
                if not (rows := self._predicted(cases, device.profile)):
                    raise
                basis, source = "predicted", device.profile.name
        if not rows:
            raise GpuLabError(" ".join(dict.fromkeys(notes)))
        return Table(
            title=self.title,
            columns={**{s.name: s.unit for s in self.settings}, **self.results},
            rows=tuple(rows),
            basis=basis,
            source=source,
            notes=(*self.conclusions(rows), *dict.fromkeys(notes)),
        )

    def record(self) -> dict[str, Any]:
        """Measure the standard cases, as JSON. A result is a list over all cases, in order."""
        axes = self._standard()
        rows = self._measure(self._possible(axes)[0], [])
        measured = {self._key(row): row for row in rows}
        keys = list(itertools.product(*axes.values()))
        results = {
            name: [_rounded(measured[key][name]) if key in measured else None for key in keys]
            for name in self.results
        }
        return {"version": _VERSION, "settings": axes, "results": results}

    def _standard(self) -> Axes:
        return {setting.name: list(setting.standard) for setting in self.settings}

    def _key(self, case: Row) -> tuple[Any, ...]:
        return tuple(case[setting.name] for setting in self.settings)

    def _possible(self, axes: Axes) -> tuple[list[Row], list[str]]:
        """The cases that can exist, and the reasons why the others cannot."""
        cases = [(case, self.refusal(case)) for case in _cases(axes)]
        possible = [case for case, reason in cases if reason is None]
        reasons = list(dict.fromkeys(reason for _, reason in cases if reason))
        if not possible:
            raise GpuLabError(" ".join(reasons))
        return possible, reasons

    def _measure(self, cases: list[Row], notes: list[str]) -> list[Row]:
        rows = []
        with open_bench() as bench:
            for case in cases:
                try:
                    results = self.measure(bench, **case)
                except Bench.CannotError as reason:
                    notes.append(str(reason))
                else:
                    rows.append(case | {name: float(results[name]) for name in self.results})
        return rows

    def _recorded(self, chosen: Axes, profile: Profile) -> tuple[list[Row], list[str]]:
        axes, recorded = self._recording(profile)
        cases, notes = self._possible(axes | chosen)
        self._require_recorded(chosen, axes, profile)
        return self._look_up(cases, recorded, notes), notes

    def _predicted(self, cases: list[Row], profile: Profile) -> list[Row]:
        """All of the cases, or none: a table has one basis."""
        results = list(itertools.takewhile(bool, (self.predict(profile, **c) for c in cases)))
        rows = [case | result for case, result in zip(cases, results, strict=False) if result]
        return rows if len(rows) == len(cases) else []

    def _recording(self, profile: Profile) -> tuple[Axes, dict[tuple[Any, ...], Row]]:
        """The recorded axes, and the results of each case that has them."""
        cure = "Run `gpulab calibrate` on a GPU and use the profile it writes, or another profile."
        stored: Any = profile.recordings.get(self.name)
        if stored is None:
            raise GpuLabError(f"The profile {profile.name} has no recording of {self.name}. {cure}")
        try:
            if stored["version"] != _VERSION:
                raise ValueError(f"it is in format {stored['version']}, not {_VERSION}")
            axes = {s.name: s.read(stored["settings"][s.name]) for s in self.settings}
            lines = zip(*(stored["results"][name] for name in self.results), strict=True)
            return axes, {
                self._key(case): dict(zip(self.results, map(_finite, line), strict=True))
                for case, line in zip(_cases(axes), lines, strict=True)
                if None not in line
            }
        except (GpuLabError, KeyError, TypeError, ValueError) as error:
            raise GpuLabError(
                f"The recording of {self.name} in the profile {profile.name} cannot be read "
                f"({error}). {cure}"
            ) from error

    def _require_recorded(self, chosen: Axes, axes: Axes, profile: Profile) -> None:
        for setting in self.settings:
            recorded = axes[setting.name]
            if missing := [v for v in chosen.get(setting.name, ()) if v not in recorded]:
                raise GpuLabError(
                    f"{setting.name} = {', '.join(map(repr, missing))} was not recorded in the "
                    f"profile {profile.name}, and only a GPU can measure it. "
                    f"Use one of {setting.listed(recorded)}."
                )

    def _look_up(
        self, cases: list[Row], recorded: Mapping[tuple[Any, ...], Row], notes: list[str]
    ) -> list[Row]:
        rows = [case | recorded[key] for case in cases if (key := self._key(case)) in recorded]
        if missing := [case for case in cases if self._key(case) not in recorded]:
            notes.append(
                f"The recording machine could not measure {len(missing)} of these cases, such as "
                f"{missing[0]}. Choose other settings, or measure them on a GPU."
            )
        return rows


def _cases(axes: Axes) -> Iterable[Row]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _rounded(number: float) -> float:
    return float(f"{number:.{_DIGITS}g}")


def _finite(number: Any) -> float:
    if not math.isfinite(number):
        raise ValueError(f"it holds {number}")
    return float(number)
