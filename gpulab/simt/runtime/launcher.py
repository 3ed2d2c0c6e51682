"""Runs the blocks of one launch, a batch at a time, within the work budget."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from gpulab import leniency
from gpulab.schedule.work import KernelWork
from gpulab.simt.runtime import budget, limits
from gpulab.simt.runtime.arguments import global_buffers
from gpulab.simt.runtime.counting import Counters
from gpulab.simt.runtime.flags import Flag
from gpulab.simt.runtime.limits import Dim3
from gpulab.simt.runtime.machine import BudgetExhausted, SimtMachine
from gpulab.simt.runtime.masks import ActiveMask, BlockBatch
from gpulab.simt.runtime.memory import Segment
from gpulab.simt.runtime.program import Program
from gpulab.simt.runtime.races import ThreadRaceChecker
from gpulab.simt.runtime.scheduling import SAMPLE_THREADS, Schedule, Stalled, fallback_schedules
from gpulab.simt.runtime.sites import Dependence
from gpulab.simt.runtime.stack import deeper_stack

BATCH_THREADS = 1 << 16
_BATCH_BYTES = 32 << 20
"""The most shared and local memory that one batch may need."""
_MOST_COPIED_BYTES = 128 << 20
_UNEVEN_SAMPLES = 4
_LONG_STEPS = 20_000_000
_CHECKED_STEPS = 500_000
"""If races are only reported, batches that start after so many steps are not checked for them."""

_Counters = TypeVar("_Counters", bound=Counters)


class Launcher:
    """Runs one launch. A sample of its blocks runs first, to estimate its cost and fail early."""

    def __init__(
        self,
        program: Program,
        grid: Dim3,
        block: Dim3,
        args: Sequence[object],
        shared_bytes: int = 0,
        *,
        dry_run: bool = False,
        new_machine: Callable[[str, int], SimtMachine] = SimtMachine,
    ) -> None:
        self._new_machine = new_machine
        self.program, self.grid, self.block = program, grid, block
        self.blocks, self.threads = math.prod(grid), math.prod(block)
        self.shared_bytes = program.shared_bytes + int(shared_bytes)
        program.check_launch(self.blocks * self.threads, int(shared_bytes))
        contested = program.accesses if self.blocks * self.threads > 1 else {}
        self.buffers = global_buffers(args, contested, program.access_bytes)
        self._entry = program.bind(args, self.buffers)
        self._dynamic_bytes, self._dry_run = int(shared_bytes), dry_run
        self._read_back: dict[Segment, np.ndarray] = {}
        """In a dry run, the data that the kernel may store to and load again, such as its seeds."""
        if dry_run:
            for memory in (buffer.memory for buffer in self.buffers.values()):
                memory.drops_writes, both = True, set(memory.kinds) == {"load", "store"}
                if both and memory.data is not None and memory.nbytes <= _MOST_COPIED_BYTES:
                    self._read_back[memory] = memory.data
        else:
            program.check_writeable(args)
        self.verified = False
        """Set this if an earlier launch has made the very same accesses, with no race."""
        # Blocks differ more where the data decides the branches, and a dry run has no other work.
        self._samples = _UNEVEN_SAMPLES if dry_run and not program.fixed_branches else 1
        self._budget = budget.current_budget()
        self._batch_steps = 0.0
        """The steps of the last batch, without what its number of threads added."""
        self._schedule = Schedule("one" if program.serial_blocks else "batches")
        if program.cooperative and not dry_run:
            self._schedule = Schedule("all")

    def run(
        self,
        new_counters: Callable[[], _Counters],
        *,
        exact: bool = False,
        quiet: bool = False,
        last: float = math.inf,
    ) -> _Counters:
        """Run the launch, at least as far as block `last`. Count a sample, or all if `exact`."""
        if self.program.waits and self.blocks * self.threads > 1 and not self._dry_run:
            segments = {buffer.memory for buffer in self.buffers.values() if buffer.memory.kinds}
            saved = [(s.data, s.data.copy()) for s in segments if s.data is not None]
            first, threads = self._schedule, self.blocks * self.threads
            others = fallback_schedules(threads, cooperative=self.program.cooperative)
            for schedule in [first, *others]:
                self._schedule = schedule
                try:
                    return self._attempt(new_counters(), exact, quiet, last, may_stall=True)
                except Stalled:
                    for data, original in saved:
                        data[:] = original
            # Either the loop gives up in the end, or the budget stops it.
            self._schedule = first
        counter = self._attempt(new_counters(), exact, quiet, last, may_stall=False)
        if self._dry_run and self._samples == 1 and counter.is_uneven(self.blocks):
            self._samples = 2 * _UNEVEN_SAMPLES
            return self._attempt(new_counters(), exact, quiet, last, may_stall=False)
        return counter

    def _attempt(
        self, counter: _Counters, exact: bool, quiet: bool, last: float, *, may_stall: bool
    ) -> _Counters:
        self.machine = machine = self._new_machine(self.program.name, self._dynamic_bytes)
        machine.lane_order, machine.may_stall = self._schedule.lane_order, may_stall
        machine.dialect = self.program.dialect
        if quiet or self._dry_run:
            machine.lines_to_print = 0
        if self._dry_run:
            machine.guessed = Dependence.MEMORY
            for memory, data in self._read_back.items():
                memory.use_copy_of(data)
        elif self.verified:
            machine.verified = True
        else:
            most_lanes = min(self._most_blocks(), self.blocks) * self.threads
            machine.races = ThreadRaceChecker(self.program.name, most_lanes, machine.dialect)
        try:
            self._run_sample(counter, weighted=not exact)
            if not self._dry_run:
                self._run_rest(counter if exact else None, last)
        except Stalled:
            machine.output.clear()
            raise
        finally:
            print("".join(machine.output), end="")
        return counter

    def _run_sample(self, counter: Counters, *, weighted: bool) -> None:
        blocks, weights = self._schedule.sample(self.blocks, self.threads, self._samples)
        self.machine.counter, self.machine.sampling = counter, weighted
        size = self._most_blocks()
        for start in range(0, len(blocks), size):
            part = slice(start, start + size)
            self._run(blocks[part], weights[part] if weighted else np.ones(len(blocks[part])))
        warp_steps = sum(cost.steps * warps for cost, warps in counter.statements.items())
        scale = 1 if weighted else self.blocks / len(blocks)
        self._expected_steps = warp_steps * scale * limits.WARP_THREADS / budget.STEP_THREADS

    def _run_rest(self, counter: Counters | None, last: float) -> None:
        """Run the blocks that the sample left out, at least as far as block `last`."""
        is_long = self._expected_steps > _LONG_STEPS and leniency.is_lenient()
        if is_long and not self.buffers and not self.machine.output:
            self.machine.repeatable = False
            self._say("has no array and printed nothing, so only a sample of its blocks was run.")
            return
        if (expected := self._expected_steps) > self._budget:
            raise budget.budget_error(
                f"{self.program.name} would take about {expected:,.0f} steps on the virtual GPU, "
                f"and the work budget is {self._budget:,}. Check results at a small size, and time "
                "a large one under gpulab.trace(dry_run=True).",
                expected,
            )
        if is_long:
            self._say(f"may take this CPU {expected / 1e6:.0f} s. Wait, or lower its size.")
        self.machine.counter, self.machine.sampling = counter, False
        sampled = self._schedule.sample(self.blocks, self.threads)[0]
        start = 0 if len(sampled) < self.blocks and last not in sampled else self.blocks
        while start < self.blocks and start <= last:
            blocks = np.arange(start, min(start + self._most_blocks(), self.blocks))
            start += len(blocks)
            blocks = blocks[(blocks[:, None] != sampled).all(axis=1)]
            if self.machine.races and self.machine.steps > _CHECKED_STEPS and leniency.is_lenient():
                self.machine.races = None
            if len(blocks):
                self._run(blocks, np.ones(len(blocks)))

    def _say(self, text: str) -> None:
        leniency.say_once(f"gpulab: {self.program.name} {text}", self.program)

    def run_uncounted(self) -> None:
        """Run every block of a launch that is `verified`, and known to be within the budget."""
        self.machine = SimtMachine(self.program.name, self._dynamic_bytes)
        self.machine.verified = True
        size = self._most_blocks()
        for start in range(0, self.blocks, size):
            batch = _consecutive(self.grid, self.block, start, min(start + size, self.blocks))
            self._run_batch(batch)

    def _most_blocks(self) -> int:
        if self._schedule.blocks != "batches":
            return self.blocks if self._schedule.blocks == "all" else 1
        nbytes = self.shared_bytes + self.program.local_bytes * self.threads
        return max(1, min(BATCH_THREADS // self.threads, _BATCH_BYTES // max(nbytes, 1)))

    def _run(self, blocks: np.ndarray, weights: np.ndarray) -> None:
        machine, batch = self.machine, BlockBatch(self.grid, self.block, blocks, weights)
        began = machine.steps
        expected = self._batch_steps * budget.step_size(batch.size)
        machine.allowance = budget.BatchAllowance(self._budget, began, expected)
        if machine.races:
            machine.races.begin(batch)
        try:
            self._run_batch(batch)
        except BudgetExhausted as stop:
            raise budget.budget_error(
                f"In {machine.name}, {stop.thread} was still running when the work budget ran "
                "out. Can this loop end, and do the threads share the work out?",
                5 * self._budget,
                stop.line,
            ) from None
        self._batch_steps = (machine.steps - began) / machine.step_size

    def _run_batch(self, batch: BlockBatch) -> None:
        if batch.size > SAMPLE_THREADS:
            # Freeing a large array, never touched, tells glibc to keep smaller ones on its heap.
            # Otherwise each temporary is mapped afresh, and page faults take a third of the time.
            np.empty(16 << 20, np.uint8)
        began = self.machine.steps
        with np.errstate(all="ignore"), deeper_stack():
            self.machine.begin(ActiveMask(batch))
            self._entry(self.machine)
        budget.spend(self.machine.steps - began, self.program.name)

    def flags(self) -> tuple[Flag, ...]:
        races = self.machine.races.flags if self.machine.races else {}
        found = (*self.program.flags, *self.machine.flags.values(), *races.values())
        return tuple(sorted(found, key=lambda flag: (flag.line.number, flag.kind)))

    def work(self, counter: Counters) -> KernelWork:
        registers, guessed = self.program.registers, self.program.registers_guessed
        work = counter.work(self.blocks, self.threads, self.shared_bytes)
        return replace(work, registers=registers, registers_guessed=guessed)


@functools.lru_cache(maxsize=4)
def _consecutive(grid: Dim3, block: Dim3, start: int, stop: int) -> BlockBatch:
    """Cached, so that a loop of small launches works its threads' indices out once."""
    return BlockBatch(grid, block, np.arange(start, stop), np.ones(stop - start))
