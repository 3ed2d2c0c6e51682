"""What the stepper says of one step, in plain text: for its page and for its saved picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from gpulab import simt
from gpulab.charts import Axis, Box, Chart, palette
from gpulab.errors import RaceError
from gpulab.lines import SourceLine

_LISTED_LINES = 19
_PICTURED_LANES = 4
_INDENT, _DIGIT = "\N{EM SPACE}", "\N{FIGURE SPACE}"
"""A picture would drop ordinary spaces."""
LANE_STATES = {
    "active": "active",
    "idle": "idle on this line",
    "returned": "has returned",
    "guilty": "named in the error",
}
_LANE_COLOURS = {
    "active": palette.BLUE,
    "idle": palette.GREY,
    "returned": palette.YELLOW,
    "guilty": palette.RED,
}


@dataclass(frozen=True)
class Scene:
    """Step `number`, counted from 1, of one warp."""

    replay: simt.Replay
    block: int
    warp: int
    number: int

    @cached_property
    def recording(self) -> simt.WarpRecording:
        return self.replay.warp(self.block, self.warp)

    @property
    def step(self) -> simt.WarpStep | None:
        return self.recording.steps[self.number - 1] if self.recording.steps else None

    @property
    def lanes(self) -> range:
        """Fewer than 32 in the last warp of some blocks."""
        return range(min(prod(self.replay.block) - self.thread(0), simt.WARP_THREADS))

    def thread(self, lane: int) -> int:
        return self.warp * simt.WARP_THREADS + lane

    @cached_property
    def _blamed(self) -> dict[int, str]:
        """What each lane that the error names does at this step."""
        replay, here = self.replay, (self.block, self.warp, self.number - 1)
        fault = "makes the later access of the race" if self._racing else "is at fault"
        roles = (
            (replay.earlier_access, "makes the earlier access of the race"),
            (replay.fault, fault),
        )
        return {at.lane: role for at, role in roles if at and at[:3] == here}

    @property
    def _racing(self) -> bool:
        return isinstance(self.replay.error, RaceError)

    def state(self, lane: int) -> str:
        if lane in self._blamed:
            return "guilty"
        if self.step and lane in self.step.active:
            return "active"
        return "returned" if self.step and lane in self.step.returned else "idle"

    def status(self) -> str:
        steps, step = self.recording.steps, self.step
        if not step:
            return "The launch stopped before this block began."
        where = f"Step {self.number:,} of {len(steps):,}: line {step.line.number}"
        said = [f"{where}, on {len(step.active)} of {len(self.lanes)} lanes."]
        said += [f"Lane {lane} {role}." for lane, role in self._blamed.items()]
        if step.barrier:
            said.append("This is a barrier.")
        if self.number == len(steps) and not self.recording.capped:
            stopped = self.recording.interrupted
            said.append(
                "The launch stopped before it went further." if stopped else "It ends here."
            )
        return " ".join(said)

    def cap(self) -> str:
        """Says what the recording leaves out, if anything."""
        if not self.recording.capped:
            return ""
        fault = ", and then that of the fault" * (len(self.recording.steps) > simt.MOST_STEPS)
        return (
            f"Only this warp's first {simt.MOST_STEPS:,} steps are recorded{fault}. "
            "To see the rest, give the kernel less to do."
        )

    def source(self, step: simt.WarpStep) -> Sequence[SourceLine]:
        """The running function's lines or, of a long one, those around the step."""
        lines = self.replay.listing(step.line)
        here = [is_at(step, line) for line in lines].index(True)
        first = max(0, min(here - _LISTED_LINES // 2, len(lines) - _LISTED_LINES))
        return lines[first : first + _LISTED_LINES]

    def variables(
        self, step: simt.WarpStep
    ) -> tuple[dict[str, np.generic], dict[str, dict[int, str]]]:
        """The variables that are the same in every lane still running, and then the rest."""
        running = {lane for lane in self.lanes if lane not in step.returned}
        same, different = {}, {}
        for name, values in step.variables.items():
            texts = {lane: str(value) for lane, value in values.items()}
            if running <= texts.keys() and len(set(texts.values())) == 1:
                same[name] = next(iter(values.values()))
            else:
                different[name] = {lane: brief(value) for lane, value in values.items()}
        return same, different

    def picture(self) -> list[Chart | str]:
        error = str(self.replay.error or "")
        if not (step := self.step):
            return [error, self.status()]
        source = [
            f"{'▶' if is_at(step, line) else _INDENT} {line.number:{_DIGIT}>3} "
            + line.text.replace("    ", _INDENT)
            for line in self.source(step)
        ]
        same, different = self.variables(step)
        rows = {f"{name} =": values for name, values in different.items()}
        rows |= {f"{a.kind} {a.array} at": indices_in_words(a) for a in step.accesses}
        listed = [", ".join(f"{name} = {brief(value)}" for name, value in same.items())]
        listed += [f"{label} {_first_lanes(values)}" for label, values in rows.items()]
        words = "\n".join(listed)
        return [error, self.status(), self.cap(), "\n".join(source), self._lane_chart(), words]

    def _lane_chart(self) -> Chart:
        states = [self.state(lane) for lane in self.lanes]
        return Chart(
            f"Warp {self.warp} of block {simt.index_label(self.block, self.replay.grid)}",
            "recorded on the virtual GPU",
            Axis("lane", 0, simt.WARP_THREADS, ticks={n + 0.5: str(n) for n in self.lanes[::4]}),
            Axis("", 0, 1, ticks={}),
            [Box(n + 0.05, n + 0.95, 0, 1, _LANE_COLOURS[s]) for n, s in enumerate(states)],
            key={LANE_STATES[state]: _LANE_COLOURS[state] for state in sorted(set(states))},
            height=16,
        )


def is_at(step: simt.WarpStep, line: SourceLine) -> bool:
    """The statements of a decompiled kernel may share a number, so the text counts too."""
    return (line.number, line.text.strip()) == (step.line.number, step.line.text.strip())


def brief(value: np.generic, digits: int = 4) -> str:
    """A number in few letters. A float keeps its point."""
    if not isinstance(value, np.floating):
        return str(value)
    text = (
        f"{value:.0f}" if 10 ** (digits - 1) <= abs(float(value)) < 1e7 else f"{value:.{digits}g}"
    )
    return f"{text}." if text.lstrip("-").isdigit() else text


def indices_in_words(access: simt.StepAccess) -> dict[int, str]:
    return {lane: f"[{', '.join(map(str, index))}]" for lane, index in access.indices.items()}


def _first_lanes(values: Mapping[int, str]) -> str:
    lanes, more = sorted(values)[:_PICTURED_LANES], ", …" * (len(values) > _PICTURED_LANES)
    return f"{', '.join(values[n] for n in lanes)} in lanes {', '.join(map(str, lanes))}{more}"
