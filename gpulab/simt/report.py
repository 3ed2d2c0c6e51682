"""The report that `inspect_kernel` gives, as numbers, text and HTML."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields

from gpulab.charts import Chart
from gpulab.errors import GpuLabError
from gpulab.lines import SourceLine
from gpulab.profiles import Profile
from gpulab.schedule import kernel_advice
from gpulab.schedule.kernel_model import KernelEstimate, Limit, estimate
from gpulab.schedule.occupancy import Occupancy
from gpulab.schedule.work import KernelWork
from gpulab.simt.ptx_listing import PtxListing
from gpulab.simt.report_html import ListedLine, page
from gpulab.simt.roofline import roofline
from gpulab.simt.runtime.dialect import NUMBA, Dialect
from gpulab.simt.runtime.flags import Flag
from gpulab.simt.runtime.limits import Dim3
from gpulab.simt.runtime.recording import WarpAccess
from gpulab.timeline.spans import provenance
from gpulab.timeline.timeline import Paragraph
from gpulab.units import format_seconds

BlockId = int | tuple[int, ...]

_BASIS = "Counted from the {}, {}. A compiler may merge or move some accesses."


@dataclass(frozen=True, slots=True)
class Counts:
    """Memory traffic. A request is one instruction of one warp.

    Global memory moves whole 32-byte sectors. Shared memory needs a wavefront for each different
    word that is wanted from one bank. Constant memory needs a read for each different address.
    """

    global_load_requests: int = 0
    global_load_sectors: int = 0
    global_store_requests: int = 0
    global_store_sectors: int = 0
    global_atomic_requests: int = 0
    global_atomic_sectors: int = 0
    shared_load_requests: int = 0
    shared_load_wavefronts: int = 0
    shared_store_requests: int = 0
    shared_store_wavefronts: int = 0
    shared_atomic_requests: int = 0
    shared_atomic_wavefronts: int = 0
    constant_requests: int = 0
    constant_reads: int = 0

    @classmethod
    def total(cls, *parts: Mapping[str, float]) -> "Counts":
        return cls(*(round(sum(part.get(f.name, 0) for part in parts)) for f in fields(cls)))

    def rows(self) -> list[tuple[str, int, int, str]]:
        """For each kind of access that occurs: its name, requests, cost, and the cost's unit."""
        names = [f.name for f in fields(self)]
        rows = []
        for requests, cost in zip(names[::2], names[1::2], strict=True):
            access, _, unit = cost.rpartition("_")
            if count := getattr(self, requests):
                rows.append((access.replace("_", " "), count, getattr(self, cost), unit))
        return rows

    def __repr__(self) -> str:
        counts = ((f.name, getattr(self, f.name)) for f in fields(self))
        return f"Counts({', '.join(f'{name}={count}' for name, count in counts if count)})"


@dataclass(frozen=True, slots=True, repr=False)
class Report:
    """The traffic and the predicted time of one launch, in total and line by line."""

    name: str
    grid: Dim3
    block: Dim3
    counts: Counts
    lines: dict[SourceLine, Counts]
    """The lines that touch memory, in source order."""
    flags: tuple[Flag, ...]
    work: KernelWork
    _watch: Callable[[BlockId, int], list[WarpAccess]] = field(compare=False)
    profile: Profile
    """The GPU that the times are predicted for."""
    sampled: bool
    """Whether the counts are scaled up from some of the blocks, as in a dry run."""
    _line_work: Mapping[SourceLine, KernelWork]
    _listings: Callable[[], Sequence[Sequence[SourceLine]]] = field(compare=False)
    _assembly: Callable[[], Mapping[SourceLine, Sequence[str]]] = field(default=dict, compare=False)
    _dialect: Dialect = NUMBA

    @property
    def seconds(self) -> float:
        """The kernel's predicted time on the GPU, without copies or the host's call.

        It is that of one launch among several, so data that fits in the L2 cache is found there.
        """
        return self._estimate.seconds

    @property
    def provenance(self) -> str:
        """Where `seconds` came from, in words."""
        return provenance("predicted", self.profile.name)

    @property
    def guesses(self) -> tuple[str, ...]:
        """A sentence for each reason to trust `seconds` less than usual."""
        return self._estimate.guesses

    @property
    def limited_by(self) -> Limit:
        """The part of the GPU that needs the most time."""
        return self._estimate.limited_by

    @property
    def occupancy(self) -> Occupancy:
        return self._estimate.occupancy

    @property
    def active_lanes(self) -> float:
        """Of a warp's 32, the mean over the instructions issued."""
        return self.work.active_lanes

    @property
    def shares(self) -> dict[SourceLine, float]:
        """Each line's share of the predicted cost. They add up to 1."""
        return kernel_advice.line_shares(self._line_work, self.profile)

    def explain(self) -> str:
        """The one change that would help most, or else what limits the kernel."""
        time = " ".join([f"It takes {self._time()}.", *self.guesses])
        if not (advice := kernel_advice.advise(self.work, self.profile)):
            verdict = kernel_advice.verdict(self.work, self.profile)
            return Paragraph(" ".join([verdict, time, *self._remarks()]))
        fault, line = advice.fault, advice.line(self._line_work)
        place = f" ({line})" if line else ""
        gains = (
            "This launch is too short to gain much, but a large one is"
            if advice.when_large
            else "It is then"
        )
        gain = f"{advice.gain:.1f}" if advice.gain < 10 else f"{float(f'{advice.gain:.2g}'):,.0f}"
        return Paragraph(
            f"This kernel suffers from {fault.cause}: {fault.finding}{place}. {time} "
            f"What would help most: {fault.change}. "
            f"{gains} predicted to run up to {gain} times as fast."
        )

    def ptx(self) -> PtxListing:
        """Each line of a C kernel, beside the PTX instructions that it was compiled to."""
        if not (assembly := self._assembly()):
            raise GpuLabError(f"{self.name} is run from its Python source, so it has no PTX.")
        return PtxListing(self.name, self._listings(), assembly)

    def roofline(self) -> Chart:
        """A chart of how near the kernel comes to the GPU's limits on bytes and arithmetic."""
        lines = self._line_work.values()
        return roofline(self.name, lines, self.work.memory_bytes, self.seconds, self.profile)

    def warp(self, block: BlockId = 0, warp: int = 0) -> list[WarpAccess]:
        """The accesses of one warp, in the order that it made them: at most the first 1,000.

        `block` is a `blockIdx`, or a number that counts along x first. This runs the launch
        again, on a copy of the arguments as they first were.
        """
        return self._watch(block, warp)

    @property
    def _estimate(self) -> KernelEstimate:
        return estimate(self.work, self.profile)

    def _time(self) -> str:
        time = f"{format_seconds(self.seconds)} ({self.provenance})"
        cold = estimate(self.work, self.profile, resident=0).seconds
        if cold < kernel_advice.LEAST_GAIN * self.seconds:
            return time
        return f"{time} if its data is still in the L2 cache, and {format_seconds(cold)} if not"

    def _remarks(self) -> Iterator[str]:
        """Where to look in a kernel that gets no advice."""
        if shares := self.shares:
            line = max(shares, key=shares.__getitem__)
            yield f"One line has {shares[line]:.0%} of the cost ({line})."
        if flag := next((flag for flag in self.flags if flag.kind == "float64"), None):
            yield (
                f"It also slips into float64 ({flag.line}), which is predicted to cost little "
                "here, but can cost much on a card with few float64 units."
            )

    def _summary(self) -> list[str]:
        """Figures alone. The diagnosis waits for `explain`, so that a reader can try first."""
        fraction = self.occupancy.fraction
        occupancy = f"{fraction:.0%}" if fraction >= 0.01 else "under 1%"
        cap = f", limited by {self.occupancy.limited_by}" * (fraction < 1)
        return [
            " ".join([f"Time: {self._time()}. Limit: {self.limited_by}.", *self.guesses]),
            f"Occupancy: {occupancy}{cap}. Active lanes: {self.active_lanes:.3g} of 32.",
        ]

    def _source(self) -> list[list[ListedLine]]:
        """Each function that costs anything. Lines that the program lists in none come last."""
        left = {(line.file, line.number): (line, share) for line, share in self.shares.items()}
        functions = [
            [
                ListedLine(line.number, line.text, left.pop((line.file, line.number), (line, 0))[1])
                for line in listing
            ]
            for listing in self._listings()
        ]
        functions.append([ListedLine(line.number, line.text, n) for line, n in left.values()])
        return [lines for lines in functions if any(line.share for line in lines)]

    def _basis(self) -> str:
        extent = "in a sample of the blocks" if self.sampled else "for every warp"
        return _BASIS.format(self._dialect.counted_from, extent)

    def _title(self) -> str:
        grid, block = (
            " x ".join(map(str, sizes[: 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1]))
            for sizes in (self.grid, self.block)
        )
        return f"{self.name} on {grid} block{'s' * (grid != '1')} of {block} threads"

    def _table(self) -> list[tuple[str, ...]]:
        table: list[tuple[str, ...]] = [("Line", "Access", "Requests", "Cost", "Per request")]
        places = [(f"{line.number}: {line.text}", counts) for line, counts in self.lines.items()]
        for place, counts in [*places, ("Total", self.counts)]:
            for position, (access, requests, cost, unit) in enumerate(counts.rows()):
                numbers = f"{requests:,}", f"{cost:,} {unit}", f"{cost / requests:.3g}"
                table.append(("" if position else place, access, *numbers))
        return table

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = (
            "  ".join(
                f"{cell:{side}{width}}"
                for cell, side, width in zip(row, "<<>>>", widths, strict=True)
            )
            for row in table
        )
        source = (
            f"{line.percent:>4}{line.number:>5} {line.text}".rstrip()
            for lines in self._source()
            for line in lines
        )
        head = [self._title(), *self._summary(), "", *source, ""]
        return "\n".join([*head, *rows, *map(str, self.flags), self._basis()])

    def _repr_html_(self) -> str:
        return page(
            self._title(), self._summary(), self._source(), self._table(), self.flags, self._basis()
        )
