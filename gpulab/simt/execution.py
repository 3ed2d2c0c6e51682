"""Runs the blocks of one launch, a batch at a time, within the work budget."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpulab.errors import KernelError
from gpulab.schedule.work import KernelWork
from gpulab.simt import budget, limits
from gpulab.simt.compiler.functions import CALL_DEPTH
from gpulab.simt.compiler.program import program_for
from gpulab.simt.compiler.types import converter, number_type
from gpulab.simt.flags import Flag
from gpulab.simt.kernel import Kernel
from gpulab.simt.library.printing import PRINTED_LINES
from gpulab.simt.runtime.arguments import Place, arrays_in, map_arguments, view_arguments
from gpulab.simt.runtime.counting import Counter
from gpulab.simt.runtime.lanes import Batch, Lanes, Value
from gpulab.simt.runtime.machine import Machine, OutOfSteps
from gpulab.simt.runtime.races import RaceChecker
from gpulab.simt.runtime.sites import OPERATIONS

BATCH_THREADS = 1 << 16
_BATCH_BYTES = 32 << 20
"""The most shared and local memory that one batch may need."""
_SAMPLE_THREADS = 4096
_FRAMES_A_CALL = 40
_GOLDEN = (5**0.5 - 1) / 2

# Freeing one large array tells glibc to keep smaller ones, such as our temporaries, on its heap.
# Otherwise each is mapped afresh, and page faults take a third of the time.
np.empty(24 << 20, np.uint8)


class Execution:
    """One launch. A sample of its blocks runs first, to price it and to find faults early."""

    def __init__(
        self,
        kernel: Any,
        grid: Any,
        block: Any,
        args: Sequence[Any],
        shared_bytes: int = 0,
        *,
        dry_run: bool = False,
    ) -> None:
        self.grid, self.block = limits.launch_shape(grid, block, shared_bytes)
        self.blocks, self.threads = math.prod(self.grid), math.prod(self.block)
        limits.check_arguments(args)
        self.program = program = program_for(Kernel.of(kernel), args)
        findings = program.findings
        self.shared_bytes = findings.nbytes("shared") + int(shared_bytes)
        self._check_fits(args, shared_bytes, dry_run)
        contested = findings.uses if self.blocks * self.threads > 1 else {}
        self.views = view_arguments(args, contested, findings.finest_view)
        self._variables = self._bind(args)
        races = None if dry_run else RaceChecker(min(BATCH_THREADS, self.blocks * self.threads))
        self.machine = Machine(program.name, int(shared_bytes), races, dry_run=dry_run)
        self.machine.lines_to_print = 0 if dry_run else PRINTED_LINES
        self._budget = budget.current_budget()
        self._batch_steps = 0.0
        self._expected_steps = 0.0
        """What the sample says that the whole launch will take."""

    def _check_fits(self, args: Sequence[Any], dynamic_bytes: int, dry_run: bool) -> None:
        name, uses = self.program.name, self.program.findings.uses
        if self.shared_bytes > limits.SHARED_BYTES:
            raise KernelError(
                f"{name} declares {self.shared_bytes - dynamic_bytes:,} bytes of shared memory and "
                f"the launch adds {dynamic_bytes:,}. A block may have {limits.SHARED_BYTES:,} "
                "(48 KiB) in all. Use a smaller tile."
            )
        for place, array in arrays_in(args):
            if uses.get(place, set()) - {"load"} and not array.flags.writeable and not dry_run:
                raise KernelError(
                    f"{name} writes to argument {place[0] + 1}, which is read-only. Pass a copy."
                )

    def _bind(self, args: Sequence[Any]) -> dict[str, Value]:
        def value(place: Place, argument: Any) -> Value:
            if place in self.views:
                return self.views[place]
            number = number_type(argument).type(argument)
            declared = list(self.program.parameters.values())[place[0]]
            convert = converter(number.dtype, declared)
            return convert(number) if convert else number

        with np.errstate(all="ignore"):
            return dict(zip(self.program.parameters, map_arguments(args, value), strict=True))

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Blocks from all over the grid, and how many each stands for.

        The first and last are often special, so they stand for themselves alone.
        """
        count = min(max(_SAMPLE_THREADS // self.threads, 6), 16)
        if self.blocks <= count:
            return np.arange(self.blocks), np.ones(self.blocks)
        edges = [1 + (self.blocks - 2) * part // (count - 2) for part in range(count - 1)]
        widths = np.diff(edges)
        # Uneven steps, so that the sample does not fall in one column of a 2D grid.
        middle = edges[:-1] + (np.arange(1, count - 1) * _GOLDEN % 1 * widths).astype(np.int64)
        return np.array([0, *middle, self.blocks - 1]), np.array([1, *widths, 1], float)

    def run_sample(self, counter: Counter, *, weighted: bool = True) -> None:
        blocks, weights = self.sample()
        self.machine.counter, self.machine.sampling = counter, weighted
        size = self._most_blocks()
        for start in range(0, len(blocks), size):
            part = slice(start, start + size)
            self._run(blocks[part], weights[part] if weighted else np.ones(len(blocks[part])))
        warp_steps = sum(cost.steps * warps for cost, warps in counter.statements.items())
        scale = 1 if weighted else self.blocks / len(blocks)
        self._expected_steps = warp_steps * scale * limits.WARP_THREADS / budget.STEP_THREADS

    def run_rest(self, counter: Counter | None, last: float = math.inf) -> None:
        """Run the blocks that the sample left out, at least as far as block `last`."""
        if (expected := self._expected_steps) > self._budget:
            raise KernelError(
                f"{self.program.name} would take about {expected:,.0f} steps on the virtual GPU, "
                f"and the work budget is {self._budget:,}. Check results at a small size, and time "
                f"a large one under gpulab.trace(dry_run=True). {budget.how_to_raise(expected)}"
            )
        self.machine.counter, self.machine.sampling = counter, False
        sampled = self.sample()[0]
        start = 0 if len(sampled) < self.blocks else self.blocks
        while start < self.blocks and start <= last:
            blocks = np.arange(start, min(start + self._batch_blocks(), self.blocks))
            start += len(blocks)
            blocks = blocks[(blocks[:, None] != sampled).all(axis=1)]
            if len(blocks):
                self._run(blocks, np.ones(len(blocks)))

    def _most_blocks(self) -> int:
        if "spin" in self.program.findings.features:
            return 1
        nbytes = self.shared_bytes + self.program.findings.nbytes("local") * self.threads
        return max(1, min(BATCH_THREADS // self.threads, _BATCH_BYTES // max(nbytes, 1)))

    def _batch_blocks(self) -> int:
        """As many blocks as should stay well inside a batch's share, going by the last batch."""
        step_size = self._budget / budget.BATCH_SHARE / 4 / max(self._batch_steps, 1)
        affordable = int(step_size * budget.STEP_THREADS) // self.threads
        return max(1, min(self._most_blocks(), affordable))

    def _run(self, blocks: np.ndarray, weights: np.ndarray) -> None:
        machine, batch = self.machine, Batch(self.grid, self.block, blocks, weights)
        began = machine.steps
        machine.step_limit = min(self._budget, began + self._budget / budget.BATCH_SHARE)
        if machine.races:
            machine.races.begin(batch)
        if "recursion" in self.program.findings.features:
            sys.setrecursionlimit(max(sys.getrecursionlimit(), CALL_DEPTH * _FRAMES_A_CALL))
        try:
            with np.errstate(all="ignore"):
                for lanes in self._groups(batch):
                    machine.begin(lanes, dict(self._variables))
                    self.program.body(machine)
        except OutOfSteps as stop:
            raise KernelError(
                f"In {machine.name}, {stop.thread} was still running when the work budget ran "
                "out. Can this loop end, and do the threads share the work out? "
                f"{budget.how_to_raise(5 * self._budget)}\n  {stop.line}"
            ) from None
        self._batch_steps = (machine.steps - began) / machine.step_size

    def _groups(self, batch: Batch) -> list[Lanes]:
        """In lockstep, a thread that holds a lock would wait for those that wait for the lock."""
        features = self.program.findings.features
        if {"spin", "fence"} <= features and "collective" not in features and batch.threads > 1:
            return [Lanes(batch, batch.columns == thread) for thread in range(batch.threads)]
        return [Lanes(batch)]

    def flags(self) -> tuple[Flag, ...]:
        found = (*self.program.flags, *self.machine.flags.values())
        return tuple(sorted(found, key=lambda flag: (flag.line.number, flag.kind)))

    def work(self, counter: Counter) -> KernelWork:
        counts = [pair for line in counter.lines().values() for pair in line.items()]

        def total(start: str, end: str = "") -> float:
            return sum(n for name, n in counts if name.startswith(start) and name.endswith(end))

        return KernelWork(
            blocks=self.blocks,
            block_threads=self.threads,
            shared_bytes=self.shared_bytes,
            memory_bytes=counter.memory_bytes(),
            global_requests=total("global", "requests"),
            global_sectors=total("global", "sectors"),
            shared_wavefronts=total("shared", "wavefronts"),
            constant_reads=total("constant_reads"),
            **{name: total(name) for name in OPERATIONS},
        )
