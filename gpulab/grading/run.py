"""One run of an answer, and the statements that a test can make about it."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from gpulab.errors import GpuLabError
from gpulab.grading.comparing import difference
from gpulab.grading.device import words_of
from gpulab.grading.evidence import CallEvidence, Evidence, measure
from gpulab.grading.failure import CheckError, Picture
from gpulab.lines import SourceLine
from gpulab.units import format_seconds


class Run:
    """An answer that ran with no race and no fault. A statement that is false fails the check."""

    def __init__(
        self, value: Any, evidence: Evidence, call: str, on_statement: Callable[[], None]
    ) -> None:
        self.value = value
        """What the function returned."""
        self._evidence, self._call, self._on_statement = evidence, call, on_statement

    @property
    def seconds(self) -> float:
        """The predicted time, from the first copy or kernel to the end of the last."""
        return self._of_call("seconds").timeline.seconds

    def expect(
        self, got: Any, expected: Any, name: str = "result", *, tolerance: float = 1e-4
    ) -> None:
        """`got` is `expected`: exactly in integers, and to a relative `tolerance` in floats."""
        self._on_statement()
        if problem := difference(got, expected, name, tolerance):
            self._fail(problem, self._evidence.result_line())

    def require(self, condition: object, problem: str) -> None:
        """Anything else that must hold. `problem` says what was expected and what was found."""
        self._on_statement()
        if not condition:
            self._fail(problem)

    def made_by_kernels(self, result: Any) -> None:
        """Kernels computed `result`. The host did not, even if it then sent it through the GPU."""
        self._on_statement()
        tally = self._of_call("made_by_kernels").tally
        words = words_of(np.asarray(result))
        computed, uploaded = (
            np.isin(words, np.concatenate([words[:0], *seen]))
            for seen in (tally.computed, tally.supplied)
        )
        # A few right results may happen to equal inputs.
        if not computed.all() or 2 * uploaded.sum() > words.size:
            self._fail(
                "Expected a kernel to compute every result, but some or all of them were "
                "computed on the host."
            )

    def at_most(self, **budgets: float) -> None:
        """No count is over its budget. docs/exercises.md lists the counts."""
        self._bound(budgets, "at most", lambda total, limit: total <= limit)

    def at_least(self, **floors: float) -> None:
        """No count is under its floor. This shows that a dry run left out no work."""
        self._bound(floors, "at least", lambda total, limit: total >= limit)

    def within(self, ratio: float, ideal_seconds: float, ideal: str) -> None:
        """The predicted time is at most `ratio` times that of an ideal, which `ideal` names."""
        self._on_statement()
        timeline = self._of_call("within").timeline
        if not timeline.seconds <= ratio * ideal_seconds:
            self._fail(
                f"Expected at most {ratio:g} times {ideal} ({format_seconds(ideal_seconds)}), got "
                f"{timeline.seconds / ideal_seconds:.2f} times ({format_seconds(timeline.seconds)}"
                f"). Both are {timeline.provenance}.\n{timeline.explain()}",
                picture=lambda: [timeline.draw()],
            )

    def _bound(
        self, limits: dict[str, float], words: str, holds: Callable[[float, float], bool]
    ) -> None:
        for name, limit in limits.items():
            self._on_statement()
            total, unit, line, picture = measure(self._evidence, name)
            if not holds(total, limit):
                self._fail(
                    f"Expected {words} {limit:,.0f} {unit}, got {total:,.0f}.", line, picture
                )

    def _of_call(self, name: str) -> CallEvidence:
        if not isinstance(self._evidence, CallEvidence):
            raise GpuLabError(f"{name} needs a run from trial.call, not from trial.launch.")
        return self._evidence

    def _fail(
        self, problem: str, line: SourceLine | None = None, picture: Picture | None = None
    ) -> NoReturn:
        failure = CheckError(problem, line=line, picture=picture)
        failure.call = self._call
        raise failure
