"""An experiment: every mixture of its settings, measured, found in a recording, or predicted."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gpulab.devices.current import current
from gpulab.errors import GpuLabError
from gpulab.experiments.bench import Bench, open_bench
from gpulab.experiments.settings import Setting
from gpulab.experiments.sources import digest, edited_since
from gpulab.experiments.table import Row, Table
from gpulab.experiments.virtual_bench import VirtualBench
from gpulab.leniency import always_raised
from gpulab.profiles import Profile
from gpulab.timeline import Basis

_VERSION = 1
_DIGITS = 4
_MOST_PREDICTED = 64  # cases, each of which takes up to some seconds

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
    kernel_files: tuple[str, ...] = ()
    """The files of its kernels, if it times nothing else. The virtual GPU can then predict it."""
    refusal: Callable[[Row], str | None] = lambda case: None
    """Why a case cannot exist, on any GPU."""
    conclusions: Callable[[list[Row]], list[str]] = lambda rows: []

    def run(self, **given: Any) -> Table:
        """Sweep the `given` values, and the standard ones of each setting that is None."""
        chosen = {s.name: s.read(given[s.name]) for s in self.settings if given[s.name] is not None}
        cases, notes = self._possible(self._standard() | chosen)
        device = current()
        basis: Basis
        if device.kind == "cuda":
            with open_bench() as bench:
                rows, basis, source = self._measure(bench, cases, notes), "measured", device.source
        elif reason := self.why_predicted(device.profile, chosen):
            rows = self._predicted(VirtualBench(device), cases, notes, reason)
            basis, source = "predicted", device.profile.name
        else:
            rows, notes = self._recorded(chosen, device.profile)
            basis, source = "recorded", device.profile.gpu.name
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

    def why_predicted(self, profile: Profile, chosen: Axes) -> str | None:
        """Why the kernels must run on the virtual GPU, in place of a look at the recording."""
        if not self.kernel_files:
            return None
        try:
            axes, _ = self._recording(profile)
        except GpuLabError as error:
            return str(error)
        stored: Any = profile.recordings[self.name]
        if edited := edited_since(stored.get("kernels"), self.kernel_files):
            return f"{' and '.join(edited)} has changed since {self.name} was recorded."
        return self._unrecorded(chosen, axes, profile)

    def record(self) -> dict[str, Any]:
        """Measure the standard cases, as JSON. A result is a list over all cases, in order."""
        axes = self._standard()
        with open_bench() as bench:
            rows = self._measure(bench, self._possible(axes)[0], [])
        measured = {self._key(row): row for row in rows}
        keys = list(itertools.product(*axes.values()))
        results = {
            name: [_rounded(measured[key][name]) if key in measured else None for key in keys]
            for name in self.results
        }
        kernels = {file: digest(file) for file in self.kernel_files}
        return {"version": _VERSION, "settings": axes, "results": results, "kernels": kernels}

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

    def _measure(self, bench: Bench, cases: list[Row], notes: list[str]) -> list[Row]:
        rows = []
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
        if reason := self._unrecorded(chosen, axes, profile):
            raise GpuLabError(f"{reason} Only a GPU can measure others.")
        return self._look_up(cases, recorded, notes), notes

    def _predicted(
        self, bench: VirtualBench, cases: list[Row], notes: list[str], reason: str
    ) -> list[Row]:
        """All of the cases, even those that were recorded: a table has one basis."""
        if len(cases) > _MOST_PREDICTED:
            raise GpuLabError(
                f"{reason} The virtual GPU can predict {_MOST_PREDICTED} cases in one call, and "
                f"this has {len(cases)}. Give fewer values of "
                f"{', '.join(setting.name for setting in self.settings)}."
            )
        notes.append(f"Every row is predicted. {reason}")
        with always_raised(), bench.cleanup:
            return self._measure(bench, cases, notes)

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

    def _unrecorded(self, chosen: Axes, axes: Axes, profile: Profile) -> str | None:
        for setting in self.settings:
            recorded = axes[setting.name]
            if missing := [v for v in chosen.get(setting.name, ()) if v not in recorded]:
                return (
                    f"{setting.name} = {', '.join(map(repr, missing))} was not recorded in the "
                    f"profile {profile.name}, which has {setting.listed(recorded)}."
                )
        return None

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
